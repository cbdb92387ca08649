// Memory that belongs to a context: plain allocations, arrays, and what its limits set aside.
#pragma once

#include "counter/contexts.hpp"

namespace gpuguard::counter {

// The context is gone, and they with it.
void forget_allocations_of(const Owner& owner);

}  // namespace gpuguard::counter
