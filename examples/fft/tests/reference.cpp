#include "reference.hpp"

#include <fftw3.h>

#include <cmath>
#include <limits>
#include <memory>
#include <random>
#include <type_traits>

namespace fft::test {

template <typename Real>
signals<Real> random_signals(std::size_t size) {
  std::mt19937_64 engine(size);
  std::uniform_real_distribution<Real> part(-1, 1);
  signals<Real> values(size);
  for (std::complex<Real>& value : values) {
    value = {part(engine), part(engine)};
  }
  return values;
}

template <typename Real>
signals<double> fftw_transform(const signals<Real>& input, const std::vector<std::size_t>& extents,
                               direction way) {
  std::vector<int> sizes;
  std::size_t points = 1;
  for (const std::size_t extent : extents) {
    sizes.push_back(static_cast<int>(extent));
    points *= extent;
  }
  const auto batch = static_cast<int>(batch_size(input.size(), points));
  const auto distance = static_cast<int>(points);
  signals<double> result(input.begin(), input.end());
  auto* values = reinterpret_cast<fftw_complex*>(result.data());
  // FFTW_ESTIMATE is the planner mode that leaves the input alone.
  const std::unique_ptr<std::remove_pointer_t<fftw_plan>, decltype(&fftw_destroy_plan)> plan(
      fftw_plan_many_dft(static_cast<int>(sizes.size()), sizes.data(), batch, values, nullptr, 1,
                         distance, values, nullptr, 1, distance,
                         way == direction::forward ? FFTW_FORWARD : FFTW_BACKWARD, FFTW_ESTIMATE),
      fftw_destroy_plan);
  if (!plan) {
    throw std::runtime_error("FFTW made no plan for " + std::to_string(points) + " points");
  }
  fftw_execute(plan.get());
  return result;
}

template <typename Real>
testing::AssertionResult is_close(const signals<Real>& actual, const signals<double>& expected,
                                  std::size_t points) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  double difference = 0;
  double magnitude = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    difference += std::norm(std::complex<double>(actual[i]) - expected[i]);
    magnitude += std::norm(expected[i]);
  }
  // Rounding error grows with the number of passes. A wrong index gives an error near 1.
  const double tolerance =
      4 * (1 + std::log2(static_cast<double>(points))) * std::numeric_limits<Real>::epsilon();
  if (std::sqrt(difference) <= tolerance * std::sqrt(magnitude)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "relative L2 error " << std::sqrt(difference / magnitude) << " exceeds " << tolerance;
}

template signals<float> random_signals(std::size_t);
template signals<double> random_signals(std::size_t);
template signals<double> fftw_transform(const signals<float>&, const std::vector<std::size_t>&,
                                        direction);
template signals<double> fftw_transform(const signals<double>&, const std::vector<std::size_t>&,
                                        direction);
template testing::AssertionResult is_close(const signals<float>&, const signals<double>&,
                                           std::size_t);
template testing::AssertionResult is_close(const signals<double>&, const signals<double>&,
                                           std::size_t);

}  // namespace fft::test
