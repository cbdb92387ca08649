// Random input, FFTW's answer for it, and the comparison that every test makes.
#pragma once

#include "signals.hpp"

#include <gtest/gtest.h>

#include <array>

namespace fft::test {

inline constexpr std::array<direction, 2> both_directions{direction::forward, direction::inverse};

// The same values for the same size, on every rank and in every run.
template <typename Real>
signals<Real> random_signals(std::size_t size);

// FFTW's transform, in double precision, of each row-major array of `extents` in `input`.
template <typename Real>
signals<double> fftw_transform(const signals<Real>& input, const std::vector<std::size_t>& extents,
                               direction way);

// Whether the relative L2 error is within what rounding explains in transforms of `points` values.
template <typename Real>
testing::AssertionResult is_close(const signals<Real>& actual, const signals<double>& expected,
                                  std::size_t points);

// Checks a batched 1D transform(data, length, direction) against FFTW, in both directions.
template <typename Real, typename Transform>
void expect_matches_fftw(const Transform& transform, std::size_t length, std::size_t batch) {
  const signals<Real> input = random_signals<Real>(length * batch);
  for (const direction way : both_directions) {
    signals<Real> data = input;
    transform(data, length, way);
    EXPECT_TRUE(is_close(data, fftw_transform(input, {length}, way), length))
        << batch << " signals of length " << length << ", sign " << static_cast<int>(way);
  }
}

// A batch that fills more than one of the kernel's blocks, and leaves the last partly empty.
inline std::size_t ragged_batch(std::size_t length) { return 8192 / length + 3; }

}  // namespace fft::test
