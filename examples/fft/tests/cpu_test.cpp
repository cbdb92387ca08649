#include "cpu.hpp"
#include "reference.hpp"

#include <limits>

namespace fft::test {
namespace {

template <typename Real>
void check_lengths() {
  for (const std::size_t length : {1U, 2U, 3U, 8U, 30U, 49U, 97U, 256U, 1000U, 4096U}) {
    expect_matches_fftw<Real>(cpu_transform<Real>, length, 3);
  }
}

TEST(cooley_tukey, float_matches_fftw) { check_lengths<float>(); }

TEST(cooley_tukey, double_matches_fftw) { check_lengths<double>(); }

TEST(cooley_tukey, refuses_partial_signals) {
  signals<float> data(10);
  EXPECT_THROW(cpu_transform(data, 4, direction::forward), std::invalid_argument);
  EXPECT_THROW(cpu_transform(data, 0, direction::forward), std::invalid_argument);
}

TEST(comparison, notices_one_bad_value) {
  const signals<double> expected = random_signals<double>(4096);
  signals<float> actual(expected.begin(), expected.end());
  EXPECT_TRUE(is_close(actual, expected, 4096));
  actual[17] += 0.01F;
  EXPECT_FALSE(is_close(actual, expected, 4096));
  actual[17] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_FALSE(is_close(actual, expected, 4096));
}

}  // namespace
}  // namespace fft::test
