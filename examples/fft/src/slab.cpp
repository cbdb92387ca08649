#include "slab.hpp"

#include <algorithm>
#include <limits>
#include <type_traits>

namespace fft {
namespace {

// MPI's default error handler aborts, so no call in this file returns an error.
int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  return ranks;
}

std::string describe(grid size) {
  return std::to_string(size.x) + " x " + std::to_string(size.y) + " x " + std::to_string(size.z);
}

void check_slab(std::size_t values, grid size, MPI_Comm comm) {
  // MPI counts are ints, and values travel as pairs of reals.
  constexpr std::size_t max_values = std::numeric_limits<int>::max() / 2;
  if (size.x == 0 || size.y == 0 || size.z == 0 || size.x > max_values / size.y / size.z) {
    throw std::invalid_argument("fft: a grid takes 1 to " + std::to_string(max_values) +
                                " values, not " + describe(size));
  }
  const int rank = rank_in(comm);
  const int ranks = size_of(comm);
  const bool fits = values == planes_of(size.x, rank, ranks).count * size.y * size.z;
  int first_misfit = fits ? ranks : rank;
  MPI_Allreduce(MPI_IN_PLACE, &first_misfit, 1, MPI_INT, MPI_MIN, comm);
  if (first_misfit < ranks) {
    throw std::invalid_argument("fft: the slab of rank " + std::to_string(first_misfit) +
                                " is not its planes of a " + describe(size) + " grid");
  }
}

// Transposes each `rows` by `columns` matrix in `data`, whose entries are runs of `run` values.
template <typename Real>
void transpose(signals<Real>& data, std::size_t rows, std::size_t columns, std::size_t run = 1) {
  const signals<Real> input = data;
  for (std::size_t matrix = 0; matrix < data.size(); matrix += rows * columns * run) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column) {
        std::copy_n(&input[matrix + (row * columns + column) * run], run,
                    &data[matrix + (column * rows + row) * run]);
      }
    }
  }
}

// Counts and offsets, in reals, of a buffer that holds `planes` planes in the order of their ranks.
struct shares {
  std::vector<int> counts;
  std::vector<int> offsets;

  shares(std::size_t planes, std::size_t plane_size, int ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      const plane_range range = planes_of(planes, rank, ranks);
      counts.push_back(static_cast<int>(2 * range.count * plane_size));
      offsets.push_back(static_cast<int>(2 * range.first * plane_size));
    }
  }
};

// Turns slabs [my a][b][z] of a grid cut along a into slabs [my b][a][z] of one cut along b.
template <typename Real>
void recut(signals<Real>& slab, std::size_t a, std::size_t b, std::size_t z, MPI_Comm comm) {
  const int ranks = size_of(comm);
  const std::size_t my_a = planes_of(a, rank_in(comm), ranks).count;
  const std::size_t my_b = planes_of(b, rank_in(comm), ranks).count;
  const shares sent(b, my_a * z, ranks);
  const shares received(a, my_b * z, ranks);

  // The message for a rank is [my a][its b][z], so that what arrives adds up to [a][my b][z].
  // The spare value gives a rank with no planes two distinct buffers, as MPI demands.
  signals<Real> outgoing(slab.size() + 1);
  signals<Real> incoming(a * my_b * z + 1);
  auto next = outgoing.begin();
  for (int rank = 0; rank < ranks; ++rank) {
    const plane_range its_b = planes_of(b, rank, ranks);
    for (std::size_t plane = 0; plane < my_a; ++plane) {
      next = std::copy_n(slab.data() + (plane * b + its_b.first) * z, its_b.count * z, next);
    }
  }
  MPI_Datatype real = std::is_same_v<Real, float> ? MPI_FLOAT : MPI_DOUBLE;
  MPI_Alltoallv(outgoing.data(), sent.counts.data(), sent.offsets.data(), real, incoming.data(),
                received.counts.data(), received.offsets.data(), real, comm);
  incoming.pop_back();
  transpose(incoming, a, my_b, z);
  slab = std::move(incoming);
}

}  // namespace

plane_range planes_of(std::size_t planes, int rank, int ranks) {
  if (rank < 0 || rank >= ranks) {
    throw std::invalid_argument("fft: there is no rank " + std::to_string(rank) + " among " +
                                std::to_string(ranks));
  }
  const auto index = static_cast<std::size_t>(rank);
  const std::size_t each = planes / static_cast<std::size_t>(ranks);
  const std::size_t spare = planes % static_cast<std::size_t>(ranks);
  return {index * each + std::min(index, spare), each + (index < spare ? 1 : 0)};
}

template <typename Real>
void slab_transform(signals<Real>& slab, grid size, direction way,
                    const line_transform<Real>& lines, MPI_Comm comm) {
  check_slab(slab.size(), size, comm);
  const auto along_middle_axis = [&](std::size_t length) {
    transpose(slab, length, size.z);
    lines(slab, length, way);
    transpose(slab, size.z, length);
  };
  lines(slab, size.z, way);
  along_middle_axis(size.y);
  recut(slab, size.x, size.y, size.z, comm);
  along_middle_axis(size.x);
  recut(slab, size.y, size.x, size.z, comm);
}

template void slab_transform(signals<float>&, grid, direction, const line_transform<float>&,
                             MPI_Comm);
template void slab_transform(signals<double>&, grid, direction, const line_transform<double>&,
                             MPI_Comm);

void in_rank_order(MPI_Comm comm, const std::function<void()>& action) {
  for (int turn = 0; turn < size_of(comm); ++turn) {
    if (turn == rank_in(comm)) {
      action();
    }
    MPI_Barrier(comm);
  }
}

}  // namespace fft
