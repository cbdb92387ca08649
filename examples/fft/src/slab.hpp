// A 3D transform of a grid that is cut into slabs of whole x planes, one slab to an MPI rank.
#pragma once

#include "signals.hpp"

#include <mpi.h>

#include <functional>

namespace fft {

// The extents of a row-major grid: z varies fastest.
struct grid {
  std::size_t x;
  std::size_t y;
  std::size_t z;
};

struct plane_range {
  std::size_t first;
  std::size_t count;
};

// The planes of `rank`. Counts differ by at most one, and are 0 once the planes run out.
plane_range planes_of(std::size_t planes, int rank, int ranks);

// A batched 1D transform of host data, such as cpu_transform or gpu_transform.
template <typename Real>
using line_transform = std::function<void(signals<Real>&, std::size_t, direction)>;

// Transforms the grid in place; `slab` holds this rank's planes_of(size.x). Collective. Only host
// memory is handed to MPI, which therefore need not be CUDA-aware. If a slab has the wrong size,
// every rank throws.
template <typename Real>
void slab_transform(signals<Real>& slab, grid size, direction way,
                    const line_transform<Real>& lines, MPI_Comm comm);

// Runs `action` on one rank after another. Collective.
void in_rank_order(MPI_Comm comm, const std::function<void()>& action);

}  // namespace fft
