// What Slurm has granted to the job that this process is in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/device.hpp"
#include "util/text.hpp"

namespace gpuguard {

// Slurm's name for this host.
std::string node_name();

struct NodeGroup {
  std::string nodes;                  // as Slurm writes a list: "n[1-4],n7"
  int gpus = 0;                       // on each
  std::vector<std::int64_t> indexes;  // of those, where Slurm says
  bool is_shared = false;             // it has parts of them, as shard or mps resources
};

// From the output of `scontrol --details show job`.
std::vector<NodeGroup> parse_node_groups(const std::string& job);
// Expands "n[01-03,7],m" and "0-1,3".
Strings expand_host_list(const std::string& list);
std::vector<std::int64_t> expand_indexes(const std::string& list);

struct Allocation {
  std::string job;                // empty outside a job
  std::vector<NodeGroup> groups;  // empty if the controller could not be asked
  // False where GPUs are no resource that Slurm hands out, so that whoever has a node has them.
  // Also for a job with parts of GPUs: Slurm refuses its steps if they ask for a GPU.
  bool manages_gpus = true;
};

// Asks the controller, for at most `limit` seconds a question.
Allocation read_allocation(double limit);

// Slurm sets CUDA_VISIBLE_DEVICES only for tasks that have GPUs. For a job's other processes, such
// as salloc's shell, this drops the devices that the job was not granted on this host.
void keep_granted_devices(Inventory& inventory, double limit);

}  // namespace gpuguard
