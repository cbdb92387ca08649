#include "cpu.hpp"

#include <algorithm>

namespace fft {
namespace {

std::size_t smallest_factor(std::size_t number) {
  for (std::size_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) {
      return factor;
    }
  }
  return number;
}

// Writes to `out` the transform of every `stride`th value of `in`. `column` is scratch space.
template <typename Real>
void transform_strided(const std::complex<Real>* in, std::complex<Real>* out, std::size_t stride,
                       const signals<Real>& roots, signals<Real>& column) {
  const std::size_t length = roots.size() / stride;
  if (length == 1) {
    *out = *in;
    return;
  }
  const std::size_t radix = smallest_factor(length);
  const std::size_t part = length / radix;
  for (std::size_t r = 0; r < radix; ++r) {
    transform_strided(in + r * stride, out + r * part, stride * radix, roots, column);
  }
  for (std::size_t k = 0; k < part; ++k) {
    for (std::size_t r = 0; r < radix; ++r) {
      column[r] = out[k + r * part];
    }
    for (std::size_t bin = k; bin < length; bin += part) {
      std::complex<Real> sum = column[0];
      for (std::size_t r = 1; r < radix; ++r) {
        sum += column[r] * roots[r * bin % length * stride];
      }
      out[bin] = sum;
    }
  }
}

}  // namespace

template <typename Real>
void cpu_transform(signals<Real>& data, std::size_t length, direction way) {
  const std::size_t batch = batch_size(data.size(), length);
  signals<Real> roots = roots_of_unity<Real>(length);
  if (way == direction::inverse) {
    std::reverse(roots.begin() + 1, roots.end());
  }
  const signals<Real> input = data;
  signals<Real> column(length);
  for (std::size_t signal = 0; signal < batch; ++signal) {
    transform_strided(&input[signal * length], &data[signal * length], 1, roots, column);
  }
}

template void cpu_transform(signals<float>&, std::size_t, direction);
template void cpu_transform(signals<double>&, std::size_t, direction);

}  // namespace fft
