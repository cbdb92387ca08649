// What a test that srun starts asks of Slurm, and of the nodes on which its ranks land.
#pragma once

#include <optional>
#include <string>

#include "ctest/invocation.hpp"
#include "ctest/test_list.hpp"
#include "exec/run.hpp"
#include "model/budget_file.hpp"

namespace gpuguard {

struct StepRequest {
  Needs needs;
  std::optional<Budget> budget;
  int gpus_per_node = 0;  // to ask of Slurm; 0 if that is the user's business, or none of Slurm's
  bool all_gpus = false;  // as needs_all_gpus says: it keeps every GPU that the job has on a node
  bool is_narrowed = false;  // it is given one GPU of several, on a guess
  std::string sharing;       // the variable that lets the step run beside others, if one is needed
  std::string refusal;       // why the job can never run it

  std::string str() const;
  static StepRequest parse(const std::string& text);
};

// Gives each test that srun starts its `step`, and takes it out of the plan for this host.
void plan_steps(TestList& list, const Invocation& invocation, const Run& run,
                std::vector<Record>& notices);

}  // namespace gpuguard
