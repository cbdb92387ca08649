#pragma once

#include "diagnose/circumstances.hpp"
#include "exec/run.hpp"
#include "model/device.hpp"

namespace gpuguard {

// Fills in what a failed test's GPU code tells: images that `device` cannot load, and kernels that
// allocate. `seen` are the programs that were seen on the GPU, which a script may have hidden.
void examine_code(const Strings& command, const Strings& seen, const Run& run, const Device& device,
                  Circumstances& circumstances);

}  // namespace gpuguard
