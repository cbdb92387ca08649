#include "schedule/order.hpp"

#include <algorithm>

namespace gpuguard {

std::vector<double> start_order(const std::vector<Contender>& tests,
                                const std::vector<Mib>& capacities, int jobs) {
  std::vector<double> costs(tests.size());
  // A serial run gains nothing, and its tests may rely on their order.
  if (jobs <= 1 || capacities.empty()) return costs;

  double sum = 0;
  double known = 0;
  for (const Contender& test : tests) {
    sum += test.seconds.value_or(0);
    known += test.seconds ? 1 : 0;
  }
  const double typical = known > 0 ? sum / known : 1;
  std::vector<double> sizes(tests.size());
  double shortest_run = 0;
  for (size_t i = 0; i < tests.size(); ++i) {
    const Allotment& allotment = *tests[i].allotment;
    const std::vector<Demand>& demands = allotment.demands;
    if (demands.empty() && (tests[i].ranks == 1 || allotment.placement.visible.empty())) continue;
    double memory = 0;
    if (!demands.empty()) {
      memory = demands[0].alone() ? 1
                                  : static_cast<double>(demands[0].size) /
                                        static_cast<double>(capacities[allotment.position(0)]);
    }
    const double of_all_devices =
        memory * static_cast<double>(demands.size()) / static_cast<double>(capacities.size());
    const double of_jobs = std::min(1.0, static_cast<double>(tests[i].ranks) / jobs);
    sizes[i] = std::max(memory, of_jobs) + 0.01 * (memory + of_jobs);
    shortest_run += tests[i].seconds.value_or(typical) * std::max(of_all_devices, of_jobs);
  }
  // A test that takes a good part of the whole run ranks with the largest.
  for (size_t i = 0; i < tests.size(); ++i) {
    if (sizes[i] > 0)
      costs[i] = 0.001 + sizes[i] * shortest_run + 3 * tests[i].seconds.value_or(typical);
  }
  return costs;
}

}  // namespace gpuguard
