#pragma once

#include "exec/outcome.hpp"
#include "exec/run.hpp"
#include "gpu/monitor.hpp"
#include "model/command.hpp"

namespace gpuguard {

// What stays the same from one attempt at a job to the next.
struct Assignment {
  const Job& job;
  const Command& command;  // its first word is the program's path
  const Strings& wrapper;  // goes in front of the command, as Valgrind does
  const Run& run;
  Observer& observer;
};

// Waits for room, runs the command once, watches it, and says how it ended. If `job.may_rerun`, the
// attempt may end as void. Throws an Error if the command cannot be started.
Outcome run_attempt(const Assignment& assignment, GpuMonitor& monitor,
                    const Conditions& conditions);

// Runs attempts until one stands. The output of the others is kept under <run>/void/.
Outcome run_guarded(const Assignment& assignment);

}  // namespace gpuguard
