#pragma once

#include <optional>
#include <vector>

#include "exec/run.hpp"
#include "model/job.hpp"
#include "schedule/demand.hpp"

namespace gpuguard {

// What the ranks on one node need. The vectors have an entry for each device.
struct NodeClaim {
  std::vector<Device> devices;
  std::vector<int> ranks;
  std::vector<Demand> demands;
  std::optional<Refusal> refusal;
};

// From the devices that each of the ranks has `seen`.
NodeClaim claim_on_node(const std::vector<Inventory>& seen, const Job& job, const Run& run);

}  // namespace gpuguard
