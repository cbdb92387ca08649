#pragma once

#include <optional>
#include <vector>

#include "schedule/placement.hpp"

namespace gpuguard {

struct Contender {
  const Allotment* allotment = nullptr;
  int ranks = 1;
  std::optional<double> seconds;  // that it took in an earlier run
};

// A priority for each test, in seconds, by which the large and the long ones start first; 0 for a
// test that needs none. The runner keeps no room free, so a large test that starts late waits until
// all the small ones are done. `jobs` is how many ranks run at once.
std::vector<double> start_order(const std::vector<Contender>& tests,
                                const std::vector<Mib>& capacities, int jobs);

}  // namespace gpuguard
