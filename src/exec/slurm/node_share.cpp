#include "exec/slurm/node_share.hpp"

#include <algorithm>

#include "exec/slurm/request.hpp"
#include "gpu/detect.hpp"
#include "gpu/slurm_allocation.hpp"
#include "schedule/demand.hpp"
#include "schedule/fitness.hpp"

namespace gpuguard {
namespace {

// A rank is counted on every device that it sees, except that ranks of a test with several GPUS
// are taken to spread over them, as on one host.
std::vector<int> count_ranks(const std::vector<Inventory>& seen, const Needs& needs,
                             std::vector<Device>& devices) {
  std::map<Strings, int> groups;
  std::map<std::string, Device> by_id;
  for (const Inventory& inventory : seen) {
    Strings ids;
    for (const Device& device : inventory.devices)
      ids.push_back(by_id.emplace(device.id, device).first->first);
    ++groups[ids];
  }
  std::vector<int> ranks;
  for (const auto& [id, device] : by_id) {
    devices.push_back(device);
    ranks.push_back(0);
    for (const auto& [ids, count] : groups) {
      const auto size = static_cast<int>(ids.size());
      if (std::count(ids.begin(), ids.end(), id) == 0) continue;
      ranks.back() += size <= needs.gpus && count >= size ? (count + size - 1) / size : count;
    }
  }
  return ranks;
}

// Budgets and measurements are for a device with the test's full share of ranks on it.
Test part_of_test(const StepRequest& request, const Ticket& ticket, const Run& run,
                  const Device& device, int ranks) {
  const int all = ranks_on(request.needs, 0);
  const auto part = [&](Mib whole) { return (whole * ranks + all - 1) / all; };
  Test test;
  test.needs = request.needs;
  test.needs.ranks = ranks;
  test.needs.gpus = 1;
  test.budget = request.budget;
  if (test.budget && test.budget->size && !test.budget->size->percent)
    test.budget->size->value = part(test.budget->size->value);
  auto measured =
      MeasurementStore(run.build_directory).find(ticket.test, ticket.scope, kind_of(device));
  if (measured && measured->fingerprint == ticket.fingerprint) {
    measured->peak = part(measured->peak);
    test.measurements[measured->kind] = *measured;
  }
  return test;
}

}  // namespace

std::vector<int> share_node(const std::vector<Inventory>& seen, Ticket& ticket, Run& run) {
  const StepRequest request = StepRequest::parse(ticket.step);
  const auto refuse = [&](const char* id, const std::string& reason) {
    ticket.refusal = id;
    ticket.reason = reason;
  };
  run.devices.clear();
  std::vector<int> ranks = count_ranks(seen, request.needs, run.devices);
  if (run.devices.empty() && !seen.at(0).known) {
    // A device of no known size is had by one test at a time.
    run.devices.emplace_back().id = "unknown-" + node_name();
    ranks.push_back(static_cast<int>(seen.size()));
  } else if (run.devices.empty() && request.needs.declared) {
    refuse("gpu-not-found", "has no GPU: " + seen[0].reason);
  }
  if (!request.needs.capabilities.empty()) detect_capabilities(run.devices, run.settings);

  ticket.is_measured = true;
  for (size_t i = 0; i < run.devices.size(); ++i) {
    Device& device = run.devices[i];
    const Test test = part_of_test(request, ticket, run, device, ranks[i]);
    const Demand need = demand_on(test, 0, device, context_cost(device, run.settings));
    // If this process cannot read it later, what other tests hold now must not count twice.
    if (device.source == Source::nvml) device.free = device.total;
    if (const auto missing = missing_capability(test, device)) {
      refuse("cuda-capability-missing",
             "requires " + *missing + ", which " + device.label() + " lacks");
    } else if (need.too_small) {
      refuse("gpu-too-small", "needs " + mib_text(need.share) + " for " +
                                  count_of(ranks[i], "rank") + ", and " + device.label() + " has " +
                                  mib_text(device.total));
    }
    ticket.devices.push_back(static_cast<std::int64_t>(i));
    ticket.shares.push_back(need.share);
    ticket.least.push_back(need.least);
    ticket.alone |= need.alone;
    ticket.is_measured &= need.is_measured;
  }
  return ranks;
}

}  // namespace gpuguard
