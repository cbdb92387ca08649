// Contexts, which are asked for like memory, and take their allocations with them when they go.
#pragma once

#include "counter/launcher.hpp"

namespace gpuguard::counter {

// The context that an allocation belongs to.
struct Owner {
  int device = no_device;
  int ordinal = 0;
  std::uint64_t serial = 0;  // never used again, as the driver's handles are
};

// That of this thread's context, or of a stream's. Its device is `no_device` if there is none.
Owner current_owner();
Owner owner_of_stream(Handle stream);

}  // namespace gpuguard::counter
