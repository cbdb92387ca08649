// The launcher's side of a test that srun starts.
#pragma once

#include <optional>

#include "exec/run.hpp"
#include "exec/slurm/step_files.hpp"
#include "model/command.hpp"
#include "model/job.hpp"

namespace gpuguard {

class Step {
 public:
  // Sets the environment that srun will inherit.
  Step(const Job& job, const Run& run);

  // With the request for GPUs, and with `gpuguard task` in front of the program.
  Strings command_for(const Command& command) const;
  // Whether the ranks are still waiting for Slurm or for memory.
  bool is_waiting() const { return request_.claims_on_nodes && !files_.has("answer"); }
  void give_up(const std::string& reason) const { files_.answer("gpu-busy", reason); }
  // If a node has turned the test down.
  std::optional<Refusal> refusal() const;
  // Has srun end the ranks. Killed outright, it would leave them running.
  static void cancel();
  // Stores what the nodes measured, and removes the step's files. Returns the peak on one device.
  Mib finish(bool succeeded) const;

 private:
  const Job& job_;
  const Run& run_;
  StepRequest request_;
  StepFiles files_;
};

}  // namespace gpuguard
