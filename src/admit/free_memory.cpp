#include "admit/free_memory.hpp"

#include <algorithm>

namespace gpuguard {
namespace {

// A pool reads the figure once or twice, and must get it exactly. Libraries such as cuFFT read it
// for every plan, and asking NVML each time would double their tests' time.
constexpr int exact_readings = 3;
constexpr double reading_lifetime = 1;

}  // namespace

std::optional<Mib> FreeMemory::as_if_alone(Position position, Mib own) {
  // The driver was asked first, and its figure may include a neighbour that has ended since.
  if (claimant_.has_been_only_claim()) return std::nullopt;
  Reading& reading = readings_[position];
  if (lifetime(position) == 0) {
    const auto [capacity, used] = claimant_.capacity_and_use(position, own);
    reading = {capacity - used + own, monotonic_seconds(), reading.count + 1};
  }
  return reading.free_and_own - own;
}

double FreeMemory::lifetime(Position position) const {
  const auto found = readings_.find(position);
  if (found == readings_.end() || found->second.count < exact_readings) return 0;
  return std::max(found->second.time + reading_lifetime - monotonic_seconds(), 0.0);
}

}  // namespace gpuguard
