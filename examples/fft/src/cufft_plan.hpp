// The cuFFT path, with the same interface as kernel_plan.
#pragma once

#include "device.hpp"

#include <cufft.h>

namespace fft {

// Real is float or double.
template <typename Real>
class cufft_plan {
 public:
  cufft_plan(std::size_t length, std::size_t batch);
  ~cufft_plan();
  cufft_plan(const cufft_plan&) = delete;
  cufft_plan(cufft_plan&&) = delete;
  cufft_plan& operator=(const cufft_plan&) = delete;
  cufft_plan& operator=(cufft_plan&&) = delete;

  // Queues the in-place transform of the batch at `device_data` on the default stream.
  void execute(std::complex<Real>* device_data, direction way) const;

 private:
  cufftHandle handle_{};
};

// Makes this process's context and has cuFFT load itself, by running one small transform.
void start_cufft();

}  // namespace fft
