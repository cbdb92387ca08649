// The steps that run on a compute node.
#pragma once

#include "exec/run.hpp"

namespace gpuguard {

// `gpuguard task <step directory> <command>`: what srun starts in place of each rank. It says which
// devices Slurm gave it, waits until every node has made its claim, takes the counter and the order
// of devices from its keeper, and becomes the rank.
[[noreturn]] void run_task(const Strings& arguments);

// `gpuguard keep-node <step directory> <pid of the first task>`: does for the ranks on this node
// what a launcher does for a test on its own host, and reports to their launcher. Nodes make their
// first claims one after another, in Slurm's order.
int keep_node(const Strings& arguments);

// The run as this node sees it: its environment may describe other GPUs, or another directory.
Run run_on_node(const std::string& directory);

}  // namespace gpuguard
