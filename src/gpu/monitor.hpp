// How full a device is right now, from whichever source found it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/monitor_service.hpp"
#include "gpu/nvml.hpp"

namespace gpuguard {

// NVML is loaded at the first question, unless the `service` of that name answers.
// No answer takes longer than `probe_timeout` seconds.
class GpuMonitor {
 public:
  explicit GpuMonitor(double probe_timeout = Settings().probe_timeout(), std::string service = "")
      : limit_(probe_timeout), service_(std::move(service), probe_timeout) {}

  // Nothing if it cannot be told, which must never be taken for a full card.
  std::optional<Mib> free_memory(const Device& device);
  std::vector<GpuProcess> processes(const Device& device);
  // The percentage of recent time in which a kernel of any process ran.
  std::optional<int> utilization(const Device& device);
  // NVML or the driver once failed to answer in time, and is not asked again.
  bool is_stuck() const { return is_stuck_; }

 private:
  bool finishes_in_time(std::function<void()> work);
  bool start_nvml();
  template <class Answer>
  Answer ask_nvml(Answer (Nvml::*question)(const Device&) const, const Device& device);

  double limit_;
  MonitorClient service_;
  bool is_stuck_ = false;
  std::shared_ptr<std::optional<Nvml>> nvml_;  // shared with a call that may never return
};

}  // namespace gpuguard
