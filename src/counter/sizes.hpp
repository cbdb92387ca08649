// How much of the card the driver takes for what a program asks.
#pragma once

#include "counter/driver.hpp"

namespace gpuguard::counter {

// CUDA_ARRAY3D_DESCRIPTOR, and CUDA_ARRAY_DESCRIPTOR.
struct ArrayShape {
  size_t width, height, depth;
  unsigned format, channels, flags;
};
struct FlatArrayShape {
  size_t width, height;
  unsigned format, channels;
};

Bytes size_of_allocation(Bytes asked);
Bytes size_of_array(const ArrayShape& shape, unsigned levels);

}  // namespace gpuguard::counter
