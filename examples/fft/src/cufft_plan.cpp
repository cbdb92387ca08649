#include "cufft_plan.hpp"

#include <type_traits>

namespace fft {
namespace {

void check_cufft(cufftResult status, const std::string& action) {
  if (status != CUFFT_SUCCESS) {
    throw std::runtime_error("fft: " + action + ": cuFFT error " + std::to_string(status) +
                             (status == CUFFT_ALLOC_FAILED ? ", out of memory" : ""));
  }
}

}  // namespace

template <typename Real>
cufft_plan<Real>::cufft_plan(std::size_t length, std::size_t batch) {
  constexpr std::size_t max_values = std::numeric_limits<int>::max();
  if (length == 0 || batch == 0 || batch > max_values / length) {
    throw std::invalid_argument("fft: a cuFFT plan takes 1 to " + std::to_string(max_values) +
                                " values, not " + std::to_string(batch) + " signals of length " +
                                std::to_string(length));
  }
  // cuFFT reports a missing or full device as an internal error; the runtime says which it is.
  check_cuda(cudaFree(nullptr), "making a context");
  int size = static_cast<int>(length);
  const cufftType type = std::is_same_v<Real, float> ? CUFFT_C2C : CUFFT_Z2Z;
  check_cufft(cufftPlanMany(&handle_, 1, &size, nullptr, 1, size, nullptr, 1, size, type,
                            static_cast<int>(batch)),
              "planning");
}

template <typename Real>
cufft_plan<Real>::~cufft_plan() {
  cufftDestroy(handle_);
}

template <typename Real>
void cufft_plan<Real>::execute(std::complex<Real>* device_data, direction way) const {
  const int sign = way == direction::forward ? CUFFT_FORWARD : CUFFT_INVERSE;
  if constexpr (std::is_same_v<Real, float>) {
    auto* values = reinterpret_cast<cufftComplex*>(device_data);
    check_cufft(cufftExecC2C(handle_, values, values, sign), "transforming");
  } else {
    auto* values = reinterpret_cast<cufftDoubleComplex*>(device_data);
    check_cufft(cufftExecZ2Z(handle_, values, values, sign), "transforming");
  }
}

template class cufft_plan<float>;
template class cufft_plan<double>;

void start_cufft() {
  signals<float> data(16);
  gpu_transform<cufft_plan>(data, data.size(), direction::forward);
}

}  // namespace fft
