// The CPU path: a recursive mixed-radix Cooley-Tukey transform of any length.
#pragma once

#include "signals.hpp"

namespace fft {

// Transforms each signal of `length` in `data`, in place. Real is float or double.
template <typename Real>
void cpu_transform(signals<Real>& data, std::size_t length, direction way);

}  // namespace fft
