// The CUDA driver, opened at run time. Slower than NVML, but it knows CUDA's own numbering.
// Use it only through in_child_process: it starts threads and may make contexts.
#pragma once

#include <functional>

#include "model/device.hpp"

namespace gpuguard {

// The devices that CUDA shows under the present CUDA_VISIBLE_DEVICES, in CUDA's order. Reading
// free memory takes a context, so it is done only where `wants_free` says so.
Inventory ask_driver(const std::function<bool(const Device&)>& wants_free);

// What an integrated GPU can have of the host's memory now.
Mib available_host_memory();

// For each visible device, "<UUID without its prefix> <capability that it lacks>..." on a line.
std::string ask_missing_capabilities();

}  // namespace gpuguard
