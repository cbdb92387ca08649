// How full a device is right now, from whichever source found it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/nvml.hpp"

namespace gpuguard {

class GpuMonitor {
 public:
  // Nothing if it cannot be told, which must never be taken for a full card.
  std::optional<Mib> free_memory(const Device& device);
  std::vector<GpuProcess> processes(const Device& device);
  // The percentage of recent time in which a kernel of any process ran.
  std::optional<int> utilization(const Device& device) { return nvml().utilization(device); }
  // Does the slow part of a first reading now.
  void warm_up(const Device& device);

 private:
  const Nvml& nvml();

  std::unique_ptr<Nvml> nvml_;
};

}  // namespace gpuguard
