#include "tiling.hpp"

#include "butterfly.hpp"

namespace fft::test {
namespace {

template <typename Real>
struct array_view {
  point<Real>* values;
  std::size_t size;

  explicit array_view(const device_buffer<Real>& buffer)
      : values(reinterpret_cast<point<Real>*>(buffer.data())), size(buffer.size()) {}
};

// A warp-sized block for each signal keeps the 64-bit divisions out of the inner loop.
template <typename Real>
__global__ void fill(array_view<Real> data, array_view<Real> tile, array_view<Real> weights,
                     std::size_t length, std::size_t shift) {
  for (std::size_t signal = blockIdx.x; signal * length < data.size; signal += gridDim.x) {
    const point<Real>* source = tile.values + signal * length % tile.size;
    const point<Real> weight = weights.values[(signal + shift) % weights.size];
    for (std::size_t i = threadIdx.x; i < length; i += blockDim.x) {
      data.values[signal * length + i] = source[i] * weight;
    }
  }
}

}  // namespace

template <typename Real>
void fill_with_tile(const device_buffer<Real>& data, const device_buffer<Real>& tile,
                    const device_buffer<Real>& weights, std::size_t length, std::size_t shift) {
  if (batch_size(data.size(), length) == 0 || batch_size(tile.size(), length) == 0 ||
      weights.size() == 0) {
    throw std::invalid_argument("fft: the buffer, the tile and the weights must not be empty");
  }
  fill<<<16384, 32>>>(array_view<Real>(data), array_view<Real>(tile), array_view<Real>(weights),
                      length, shift);
  check_cuda(cudaGetLastError(), "launching the fill");
}

template void fill_with_tile(const device_buffer<float>&, const device_buffer<float>&,
                             const device_buffer<float>&, std::size_t, std::size_t);
template void fill_with_tile(const device_buffer<double>&, const device_buffer<double>&,
                             const device_buffer<double>&, std::size_t, std::size_t);

}  // namespace fft::test
