#include "schedule/order.hpp"

#include <algorithm>

#include "util/system.hpp"

namespace gpuguard {
namespace {

std::map<std::string, double> earlier_durations(const Run& run) {
  std::map<std::string, std::pair<double, double>> latest;  // when it ended, and how long it took
  const std::string runs = run.build_directory + "/gpuguard/runs/";
  for (const std::string& name : list_directory(runs)) {
    for (const Record& event : read_journal(runs + name)) {
      if (!event.flag("succeeded")) continue;
      auto& entry = latest[event.text("test")];
      entry = std::max(entry, {event.seconds("time"), event.seconds("seconds")});
    }
  }
  std::map<std::string, double> durations;
  for (const auto& [test, entry] : latest) durations[test] = entry.second;
  return durations;
}

}  // namespace

std::vector<double> start_order(const std::vector<Test>& tests, const std::vector<Ticket>& tickets,
                                const std::vector<Mib>& budgets, const Run& run, int jobs) {
  std::vector<double> costs(tests.size());
  // A serial run gains nothing, and its tests may rely on their order.
  if (jobs <= 1 || budgets.empty()) return costs;

  const auto known = earlier_durations(run);
  double typical = known.empty() ? 1 : 0;
  for (const auto& entry : known) typical += entry.second / static_cast<double>(known.size());
  std::vector<double> seconds(tests.size());
  std::vector<double> sizes(tests.size());
  double shortest_run = 0;
  for (size_t i = 0; i < tests.size(); ++i) {
    const Ticket& ticket = tickets[i];
    if (ticket.shares.empty() || ticket.watch_only) continue;
    const auto found = known.find(tests[i].name);
    seconds[i] = found == known.end() ? typical : found->second;
    const double memory = ticket.alone ? 1
                                       : static_cast<double>(ticket.shares[0]) /
                                             static_cast<double>(budgets[ticket.devices[0]]);
    const double of_all_devices =
        memory * static_cast<double>(ticket.devices.size()) / static_cast<double>(budgets.size());
    const double of_jobs = std::min(1.0, static_cast<double>(tests[i].needs.ranks) / jobs);
    sizes[i] = std::max(memory, of_jobs) + 0.01 * (memory + of_jobs);
    shortest_run += seconds[i] * std::max(of_all_devices, of_jobs);
  }
  // In seconds, like the costs that CTest keeps for other tests. A test that takes a good part of
  // the whole run ranks with the largest.
  for (size_t i = 0; i < tests.size(); ++i) {
    if (sizes[i] > 0 && !tests[i].has("COST"))
      costs[i] = 0.001 + sizes[i] * shortest_run + 3 * seconds[i];
  }
  return costs;
}

}  // namespace gpuguard
