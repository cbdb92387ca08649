#include "exec/witness.hpp"

#include <algorithm>

#include "util/processes.hpp"

namespace gpuguard {

Strings Witness::name_neighbours(const Device& device, Mib held_by_others) {
  constexpr Mib negligible = 64;
  std::vector<std::pair<Mib, std::string>> holders;
  std::vector<GpuProcess> processes = monitor_.processes(device);
  for (const Claim& claim : reservation_.holders_of(device)) {
    Mib held = 0;
    for (GpuProcess& process : processes) {
      if (descends_from(process.pid, claim.pid)) held += std::exchange(process.memory, 0);
    }
    holders.emplace_back(held > 0 ? held : claim.used, "test " + claim.test + " (");
  }
  for (const GpuProcess& process : processes) {
    // In a container, NVML's pids name nothing, and may be the test's own.
    if (parent_of(process.pid) == 0 || descends_from(process.pid, getpid())) continue;
    holders.emplace_back(process.memory,
                         process_name(process.pid) + " (pid " + std::to_string(process.pid) + ", ");
  }
  std::sort(holders.rbegin(), holders.rend());
  Strings names;
  for (const auto& [held, name] : holders) {
    if (held == 0 || held_by_others <= 0 || names.size() == 6) break;
    names.push_back(name + mib_text(held) + ")");
    held_by_others -= held;
  }
  if (held_by_others > negligible)
    names.push_back("other programs (" + mib_text(held_by_others) + ")");
  return names;
}

void Witness::look(const std::vector<Device>& devices, Mib own) {
  for (const Device& device : devices) {
    const auto free = monitor_.free_memory(device);
    const bool is_worse = free && (!worst_.free || *free < *worst_.free);
    if (!is_worse && !worst_.label.empty()) continue;
    worst_ = {};
    worst_.label = device.label();
    worst_.architecture = device.architecture;
    worst_.is_exclusive = device.mode == ComputeMode::exclusive;
    worst_.total = device.total;
    worst_.free = free;
    worst_.own = own;
    worst_.context = context_cost(device, settings_);
    if (free) worst_.neighbours = name_neighbours(device, device.total - *free - own);
  }
}

void Witness::glance(const std::vector<Device>& devices, Mib own) {
  if (saw_refusal_ || devices[0].source != Source::nvml || monotonic_seconds() < next_glance_)
    return;
  next_glance_ = monotonic_seconds() + 0.25;
  look(devices, own);
}

void Witness::note_refusal(const std::vector<Device>& devices, Mib own) {
  // Asking the driver would take a context of the little that is left.
  if (devices[0].source == Source::driver) return;
  worst_ = {};
  saw_refusal_ = true;
  look(devices, own);
}

CardState Witness::testify(const std::vector<Device>& devices, Mib own_peak) {
  if (saw_refusal_) return worst_;
  look(devices, 0);
  // Its own peak may have come between two looks.
  const Mib unseen = std::clamp<Mib>(own_peak - worst_.own, 0, worst_.free.value_or(own_peak));
  worst_.own += unseen;
  if (worst_.free) *worst_.free -= unseen;
  return worst_;
}

}  // namespace gpuguard
