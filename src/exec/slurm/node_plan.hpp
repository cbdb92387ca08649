// The ranks of a step that are on one node, as a test of their own on that node's devices.
#pragma once

#include <optional>
#include <vector>

#include "exec/slurm/messages.hpp"

namespace gpuguard {

struct NodePlan {
  Run run;
  Job job;
  std::optional<Measurement> measured;
  std::optional<Refusal> refusal;
};

// From the devices that each of the ranks has `seen`. Makes the counter's `folder`.
NodePlan plan_node(const std::vector<Inventory>& seen, const StepBrief& brief, Run run,
                   const std::string& folder);

// Budgets and measurements are for a device with all of the test's ranks on it. This turns what
// `part`, the job of a NodePlan, took into that.
Consumption as_of_whole(Consumption taken, const Job& part, const Job& whole);

}  // namespace gpuguard
