// Fills a device buffer too large to copy with signals whose transforms the host can work out.
#pragma once

#include "device.hpp"

namespace fft::test {

// Signal s becomes signal s % (signals in the tile) of `tile`, times weight (s + shift) %
// weights.size(). Real is float or double.
template <typename Real>
void fill_with_tile(const device_buffer<Real>& data, const device_buffer<Real>& tile,
                    const device_buffer<Real>& weights, std::size_t length, std::size_t shift);

}  // namespace fft::test
