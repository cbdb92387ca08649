#include "launch/admission.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace gpuguard {
namespace {

std::string holders(const std::vector<GpuProcess>& processes) {
  Strings names;
  for (const GpuProcess& process : processes) {
    const std::string pid = std::to_string(process.pid);
    const std::string name = trim(read_file("/proc/" + pid + "/comm").value_or("a process"));
    names.push_back(name + " (pid " + pid + ", " + mib_text(process.memory) + ")");
  }
  return names.empty() ? "" : "; it is held by " + join(names, ", ");
}

// Why the test cannot start on this device now; empty if it can.
std::string obstacle(const Device& device, Mib share, Gauge& gauge) {
  const auto processes = [&] {
    return gauge.processes(device).value_or(std::vector<GpuProcess>());
  };
  if (device.mode == ComputeMode::exclusive && !processes().empty()) {
    return device.label() + " is in exclusive mode" + holders(processes());
  }
  // Asking the driver costs a context, so do it only if the card was busy when ctest started.
  if (device.source == Source::driver && share <= device.free) return "";
  const Mib free = gauge.free_memory(device).value_or(share);
  if (free >= share) return "";
  return "it needs " + mib_text(share) + " on " + device.label() + ", which has " + mib_text(free) +
         " free" + holders(processes());
}

}  // namespace

void wait_for_devices(const Ticket& ticket, const Run& run, Gauge& gauge) {
  double limit = run.settings.wait_timeout();
  if (ticket.timeout > 0)
    limit = std::min(limit, std::max(0.9 * ticket.timeout, ticket.timeout - 2));
  const double start = monotonic_seconds();
  while (true) {
    std::string reason;
    for (size_t i = 0; i < ticket.devices.size() && reason.empty(); ++i) {
      reason = obstacle(run.devices.at(ticket.devices[i]), ticket.shares.at(i), gauge);
    }
    if (reason.empty()) return;
    if (monotonic_seconds() - start >= limit) {
      throw Error("gpu-busy: the test never started: after " + fixed(limit, 1) + " s of waiting, " +
                  reason);
    }
    sleep_seconds(0.05);
  }
}

}  // namespace gpuguard
