// The example's own batched CUDA transform, for powers of two up to 4096.
#pragma once

#include "device.hpp"

namespace fft {

// Real is float or double.
template <typename Real>
class kernel_plan {
 public:
  kernel_plan(std::size_t length, std::size_t batch);

  // Queues the in-place transform of the batch at `device_data` on the default stream.
  void execute(std::complex<Real>* device_data, direction way) const;

 private:
  std::size_t length_;
  std::size_t batch_;
  device_buffer<Real> roots_;
};

}  // namespace fft
