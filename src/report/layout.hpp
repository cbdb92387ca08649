// Stacks blocks that are fixed in time, so that none overlaps another.
#pragma once

#include <cstdint>
#include <vector>

namespace gpuguard::reporting {

struct Block {
  double start = 0;
  double end = 0;
  std::int64_t size = 0;
  // For a test whose size changes: the most that it will reach, and whether this block carries on
  // from the one before it in the list.
  std::int64_t reach = 0;
  bool carries_on = false;
};

// Where a block stands for a part of its time.
struct Piece {
  double start = 0;
  double end = 0;
  std::int64_t bottom = 0;
};

struct Layout {
  std::vector<std::vector<Piece>> pieces;  // of each block, in order of time
  std::int64_t top = 0;
};

// A block that carries on stays at its height. Any other takes the lowest gap that holds it, if
// possible with room for it and its neighbours to grow. Gaps must not make a GPU look overfull, so
// rather than pass `limit` (0 for none), or stand far above the largest total, a block pushes its
// neighbours aside. The stack passes `limit` only by as much as its blocks do.
Layout lay_out(const std::vector<Block>& blocks, std::int64_t limit);

// A round distance between the marks of an axis of this length, for at most `most` intervals.
double tick_step(double length, int most);

}  // namespace gpuguard::reporting
