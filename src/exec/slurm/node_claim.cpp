#include "exec/slurm/node_claim.hpp"

#include <algorithm>

#include "admit/measurements.hpp"
#include "gpu/detect.hpp"
#include "gpu/slurm_allocation.hpp"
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
Demand demand_of_ranks(const Job& job, const Run& run, const Device& device, int ranks) {
  const int all = job.needs.ranks_on(0);
  const auto part = [&](Mib whole) { return (whole * ranks + all - 1) / all; };
  Needs needs = job.needs;
  needs.ranks = ranks;
  needs.gpus = 1;
  if (needs.budget && needs.budget->size && !needs.budget->size->percent)
    needs.budget->size->value = part(needs.budget->size->value);
  auto measured = MeasurementStore(run.measurements).find(job, device.kind());
  if (measured) measured->peak = part(measured->peak);
  return demand_on(needs, measured ? &*measured : nullptr, {}, 0, device,
                   context_cost(device, run.settings));
}

}  // namespace

NodeClaim claim_on_node(const std::vector<Inventory>& seen, const Job& job, const Run& run) {
  NodeClaim claim;
  claim.ranks = count_ranks(seen, job.needs, claim.devices);
  if (claim.devices.empty() && !seen.at(0).known) {
    // A device of no known size is had by one test at a time.
    claim.devices.emplace_back().id = "unknown-" + node_name();
    claim.ranks.push_back(static_cast<int>(seen.size()));
  } else if (claim.devices.empty() && job.needs.declared) {
    claim.refusal = Refusal{"gpu-not-found", "has no GPU: " + seen[0].reason};
  }
  if (!job.needs.capabilities.empty()) detect_capabilities(claim.devices, run.settings);

  for (size_t i = 0; i < claim.devices.size(); ++i) {
    Device& device = claim.devices[i];
    const Demand& need =
        claim.demands.emplace_back(demand_of_ranks(job, run, device, claim.ranks[i]));
    // If this process cannot read it later, what other tests hold now must not count twice.
    if (device.source == Source::nvml) device.free = device.total;
    if (const auto missing = missing_capability(job.needs, device)) {
      claim.refusal = Refusal{"cuda-capability-missing",
                              "requires " + *missing + ", which " + device.label() + " lacks"};
    } else if (need.too_small) {
      claim.refusal =
          Refusal{"gpu-too-small", "needs " + mib_text(need.size) + " for " +
                                       count_of(claim.ranks[i], "rank") + ", and " +
                                       device.label() + " has " + mib_text(device.total)};
    }
  }
  return claim;
}

}  // namespace gpuguard
