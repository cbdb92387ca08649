// The terms of a command that a person, or a test runner other than CTest, has started.
#pragma once

#include <optional>

#include "exec/run.hpp"
#include "model/command.hpp"
#include "model/job.hpp"

namespace gpuguard {

struct LoneRequest {
  std::optional<Size> memory;  // that all its processes allocate on each device
  std::optional<int> gpus;
  bool is_exclusive = false;
  bool may_rerun = false;
};

struct LoneJob {
  Job job;
  std::optional<Refusal> refusal;
};

LoneJob plan_lone_job(const Command& command, const LoneRequest& request,
                      const Inventory& inventory, const Run& run);

// Stands for GPUs that cannot be listed. Commands take turns on it.
Inventory unlisted_devices();

}  // namespace gpuguard
