#pragma once

#include "diagnose/diagnosis.hpp"
#include "diagnose/hang/watchdog.hpp"

namespace gpuguard {

// The finding test-hung. `gpu_use` has a line for each of the test's GPUs.
Explanation explain_hang(const Hang& hang, const Strings& gpu_use);

// Each process's state, CPU mask and stack, indented to follow that finding.
std::string list_processes(const Hang& hang);

// Fills in what the hang tells of its cause.
void add_hang(const Hang& hang, Circumstances& circumstances);

}  // namespace gpuguard
