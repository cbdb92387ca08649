#include "cpu.hpp"
#include "slab_check.hpp"

namespace fft::test {
namespace {

template <typename Real>
void check_grid(grid size) {
  expect_slab_matches_fftw<Real>(cpu_transform<Real>, size);
}

TEST(slab, powers_of_two) {
  check_grid<float>({32, 16, 8});
  check_grid<double>({32, 16, 8});
}

TEST(slab, planes_that_do_not_divide_evenly) { check_grid<double>({11, 13, 6}); }

TEST(slab, ranks_with_no_planes) {
  check_grid<double>({2, 9, 4});
  check_grid<double>({9, 1, 4});
  check_grid<float>({1, 1, 1});
}

TEST(slab, every_plane_has_one_owner) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (std::size_t planes = 0; planes < 20; ++planes) {
    std::size_t next = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const plane_range range = planes_of(planes, rank, ranks);
      EXPECT_EQ(range.first, next);
      next += range.count;
    }
    EXPECT_EQ(next, planes);
  }
  EXPECT_THROW(planes_of(4, ranks, ranks), std::invalid_argument);
}

TEST(slab, every_rank_refuses_a_bad_shape) {
  // Only rank 0 owns a plane, so only its empty slab is wrong.
  signals<float> slab;
  const auto transform = [&](grid size) {
    slab_transform<float>(slab, size, direction::forward, cpu_transform<float>, MPI_COMM_WORLD);
  };
  EXPECT_THROW(transform({1, 4, 4}), std::invalid_argument);
  EXPECT_THROW(transform({4, 0, 4}), std::invalid_argument);
  EXPECT_THROW(transform({4096, 4096, 4096}), std::invalid_argument);
}

}  // namespace
}  // namespace fft::test
