#include "cufft_plan.hpp"
#include "kernel_plan.hpp"
#include "slab_check.hpp"

namespace fft::test {
namespace {

class gpu_slab : public testing::Test {
 protected:
  // Ranks share a GPU, and cuFFT needs memory of its own to start. They start it one at a time,
  // before any of them allocates.
  static void SetUpTestSuite() { in_rank_order(MPI_COMM_WORLD, start_cufft); }
};

// Of 3, 4 or 7 ranks, some get no x plane of the second grid.
TEST_F(gpu_slab, kernel) {
  expect_slab_matches_fftw<float>(gpu_transform<kernel_plan, float>, {64, 32, 16});
  expect_slab_matches_fftw<double>(gpu_transform<kernel_plan, double>, {2, 16, 128});
}

// 25 planes do not divide evenly among 2, 3, 4 or 7 ranks.
TEST_F(gpu_slab, cufft) {
  expect_slab_matches_fftw<double>(gpu_transform<cufft_plan, double>, {25, 15, 16});
}

}  // namespace
}  // namespace fft::test
