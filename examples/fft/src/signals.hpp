// What every transform in this example shares: its data, its direction and its shape.
#pragma once

#include <complex>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

namespace fft {

// The sign of the exponent. As in FFTW and cuFFT, neither direction is normalised.
enum class direction : signed char { forward = -1, inverse = 1 };

// Signals of one length, stored one after another.
template <typename Real>
using signals = std::vector<std::complex<Real>>;

// How many signals of `length` there are in `values` values.
inline std::size_t batch_size(std::size_t values, std::size_t length) {
  if (length == 0 || values % length != 0) {
    throw std::invalid_argument("fft: " + std::to_string(values) +
                                " values are not a whole number of signals of length " +
                                std::to_string(length));
  }
  return values / length;
}

// exp(-2 pi i k / length) for each k below `length`, rounded once from double precision.
template <typename Real>
signals<Real> roots_of_unity(std::size_t length) {
  constexpr double two_pi = 6.283185307179586476925286766559;
  signals<Real> roots(length);
  for (std::size_t k = 0; k < length; ++k) {
    const double turns = static_cast<double>(k) / static_cast<double>(length);
    roots[k] = static_cast<std::complex<Real>>(std::polar(1.0, -two_pi * turns));
  }
  return roots;
}

}  // namespace fft
