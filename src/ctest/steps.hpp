// What a test that srun starts asks of Slurm, and of the nodes on which its ranks land.
#pragma once

#include "ctest/invocation.hpp"
#include "ctest/test_list.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// Gives each test that srun starts its `step`, and takes it out of the plan for this host.
void plan_steps(TestList& list, const Invocation& invocation, const Run& run, Notices& notices);

}  // namespace gpuguard
