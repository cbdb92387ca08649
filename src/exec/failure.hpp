#pragma once

#include "diagnose/hang/watchdog.hpp"
#include "exec/attempt.hpp"
#include "exec/gpu_use.hpp"
#include "exec/slurm/step.hpp"

namespace gpuguard {

// Fills in the outcome's findings, explanation and cause. `gpu` is null for a job that has none.
void explain_failure(const Assignment& assignment, GpuUse* gpu, const Step* step,
                     const Clues& clues, const std::optional<Hang>& hang, Outcome& outcome);

}  // namespace gpuguard
