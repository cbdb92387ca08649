// CUDA errors as exceptions, and device memory that frees itself.
#pragma once

#include "signals.hpp"

#include <cuda_runtime_api.h>

#include <limits>
#include <memory>

namespace fft {

inline void check_cuda(cudaError_t status, const std::string& action) {
  if (status != cudaSuccess) {
    throw std::runtime_error("fft: " + action + ": " + cudaGetErrorString(status));
  }
}

// Complex values in memory from cudaMalloc.
template <typename Real>
class device_buffer {
 public:
  using value = std::complex<Real>;

  explicit device_buffer(std::size_t size) : size_(size) {
    if (size > std::numeric_limits<std::size_t>::max() / sizeof(value)) {
      throw std::length_error("fft: " + std::to_string(size) + " values are too many to address");
    }
    void* memory = nullptr;
    const std::size_t bytes = size * sizeof(value);
    check_cuda(cudaMalloc(&memory, bytes), "cudaMalloc of " + std::to_string(bytes) + " bytes");
    data_.reset(static_cast<value*>(memory));
  }

  explicit device_buffer(const signals<Real>& host) : device_buffer(host.size()) {
    check_cuda(cudaMemcpy(data(), host.data(), size_ * sizeof(value), cudaMemcpyHostToDevice),
               "copying to the device");
  }

  [[nodiscard]] value* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  // Waits for the device, then returns `count` values from `first` on.
  [[nodiscard]] signals<Real> download(std::size_t first, std::size_t count) const {
    if (first > size_ || count > size_ - first) {
      throw std::out_of_range("fft: download reaches past the end of the device buffer");
    }
    signals<Real> host(count);
    check_cuda(
        cudaMemcpy(host.data(), data() + first, count * sizeof(value), cudaMemcpyDeviceToHost),
        "copying from the device");
    return host;
  }

 private:
  struct release {
    void operator()(value* memory) const { cudaFree(memory); }
  };

  std::unique_ptr<value, release> data_;
  std::size_t size_;
};

// Transforms host signals in place with a kernel_plan or a cufft_plan.
template <template <typename> class Plan, typename Real>
void gpu_transform(signals<Real>& data, std::size_t length, direction way) {
  const std::size_t batch = batch_size(data.size(), length);
  if (batch == 0) {
    return;
  }
  const Plan<Real> plan(length, batch);
  const device_buffer<Real> buffer(data);
  plan.execute(buffer.data(), way);
  data = buffer.download(0, buffer.size());
}

}  // namespace fft
