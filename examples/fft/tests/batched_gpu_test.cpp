// Small batches on the GPU. CTest gives each test a process, and a process pays for a context, so
// one test covers many lengths.
#include "cufft_plan.hpp"
#include "kernel_plan.hpp"
#include "reference.hpp"
#include "stockham.hpp"

namespace fft::test {
namespace {

template <typename Real>
void check_kernel() {
  for (std::size_t length = 1; length <= max_kernel_length; length *= 2) {
    expect_matches_fftw<Real>(gpu_transform<kernel_plan, Real>, length, ragged_batch(length));
  }
}

template <typename Real>
void check_cufft() {
  for (const std::size_t length : {8U, 60U, 256U, 4096U}) {
    expect_matches_fftw<Real>(gpu_transform<cufft_plan, Real>, length, ragged_batch(length));
  }
}

TEST(batched, kernel_float) { check_kernel<float>(); }

TEST(batched, kernel_double) { check_kernel<double>(); }

TEST(batched, cufft_float) { check_cufft<float>(); }

TEST(batched, cufft_double) { check_cufft<double>(); }

// A plan checks its shape before it touches the device, so this test needs no GPU.
TEST(plans, refuse_bad_shapes) {
  constexpr std::size_t huge = std::size_t{1} << 40;
  EXPECT_THROW(kernel_plan<float>(96, 1), std::invalid_argument);
  EXPECT_THROW(kernel_plan<float>(64, 0), std::invalid_argument);
  EXPECT_THROW(kernel_plan<double>(64, huge), std::invalid_argument);
  EXPECT_THROW(cufft_plan<float>(0, 1), std::invalid_argument);
  EXPECT_THROW(cufft_plan<double>(64, huge), std::invalid_argument);
}

}  // namespace
}  // namespace fft::test
