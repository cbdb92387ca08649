// The steps that run on a compute node.
#pragma once

#include "util/text.hpp"

namespace gpuguard {

// `gpuguard task <step directory> <command>`: what srun starts in place of each rank. It says which
// devices Slurm gave it, waits until every node has reserved memory, and becomes the rank.
[[noreturn]] void run_task(const Strings& arguments);

// `gpuguard keep-node <step directory> <pid of the first task>`: holds one claim for all ranks on
// this node until they have ended, and measures them. Nodes claim one after another, in Slurm's
// order, so two tests can never each hold a node that the other waits for.
int keep_node(const Strings& arguments);

}  // namespace gpuguard
