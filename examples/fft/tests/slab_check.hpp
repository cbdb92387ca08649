// Compares each rank's part of a slab transform with FFTW's transform of the whole grid.
#pragma once

#include "reference.hpp"
#include "slab.hpp"

namespace fft::test {

// This rank's planes of a whole grid.
template <typename Real>
signals<Real> my_slab(const signals<Real>& whole, grid size) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const plane_range mine = planes_of(size.x, rank, ranks);
  const std::complex<Real>* first = whole.data() + mine.first * size.y * size.z;
  return signals<Real>(first, first + mine.count * size.y * size.z);
}

template <typename Real>
void expect_slab_matches_fftw(const line_transform<Real>& lines, grid size) {
  const std::size_t points = size.x * size.y * size.z;
  const signals<Real> input = random_signals<Real>(points);
  for (const direction way : both_directions) {
    signals<Real> slab = my_slab(input, size);
    slab_transform(slab, size, way, lines, MPI_COMM_WORLD);
    const signals<double> expected = fftw_transform(input, {size.x, size.y, size.z}, way);
    EXPECT_TRUE(is_close(slab, my_slab(expected, size), points))
        << size.x << " x " << size.y << " x " << size.z << ", sign " << static_cast<int>(way);
  }
}

}  // namespace fft::test
