#include "gpu/monitor.hpp"

#include "gpu/driver.hpp"
#include "gpu/hidden_driver.hpp"

namespace gpuguard {

const Nvml& GpuMonitor::nvml() {
  if (nvml_) return *nvml_;
  const DriverHidden hidden;
  nvml_ = std::make_unique<Nvml>();
  return *nvml_;
}

std::optional<Mib> GpuMonitor::free_memory(const Device& device) {
  if (device.source == Source::nvml) return nvml().free_memory(device);
  if (device.source == Source::host_memory) return available_host_memory();
  if (device.source == Source::described) return std::nullopt;
  const auto answer = in_child_process(
      [&] {
        set_environment("CUDA_VISIBLE_DEVICES", device.token);
        return ask_driver([](const Device&) { return true; }).str();
      },
      Settings().probe_timeout());
  const Inventory now = Inventory::parse(answer.value_or(""));
  if (now.devices.empty()) return std::nullopt;
  return now.devices[0].free;
}

std::vector<GpuProcess> GpuMonitor::processes(const Device& device) {
  return device.source == Source::nvml ? nvml().processes(device) : std::vector<GpuProcess>();
}

void GpuMonitor::warm_up(const Device& device) {
  if (device.source == Source::nvml) nvml();
}

}  // namespace gpuguard
