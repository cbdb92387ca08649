#include "exec/card_history.hpp"

#include <algorithm>

#include "util/processes.hpp"

namespace gpuguard {

Strings CardHistory::name_neighbours(Position position, Mib held_by_others) {
  constexpr Mib negligible = 64;
  const Device& device = machine_.devices[position];
  std::vector<std::pair<Mib, std::string>> holders;
  std::vector<GpuProcess> processes = machine_.monitor.processes(device);
  for (const Claim& claim : claimant_.neighbours(position)) {
    Mib held = 0;
    for (GpuProcess& process : processes) {
      if (descends_from(process.pid, claim.pid)) held += std::exchange(process.memory, 0);
    }
    holders.emplace_back(held > 0 ? held : claim.part_on(device.id)->used,
                         "test " + claim.test + " (");
  }
  for (const GpuProcess& process : processes) {
    // In a container, NVML's pids name nothing, and may be the test's own.
    if (parent_of(process.pid) == 0 || descends_from(process.pid, ancestor_)) continue;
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

void CardHistory::look(Position position, Mib own) {
  const Device& device = machine_.devices[position];
  const auto free = machine_.monitor.free_memory(device);
  const bool is_worse = free && (!worst_.free || *free < *worst_.free);
  if (!is_worse && !worst_.label.empty()) return;
  worst_ = {};
  worst_.label = device.label();
  worst_.architecture = device.architecture;
  worst_.is_exclusive = device.mode == ComputeMode::exclusive;
  worst_.total = device.total;
  worst_.free = free;
  worst_.own = own;
  worst_.context = context_cost(device, machine_.settings);
  if (free) worst_.neighbours = name_neighbours(position, device.total - *free - own);
}

void CardHistory::glance(Position position, Mib own) {
  if (saw_refusal_ || machine_.devices[position].source != Source::nvml ||
      monotonic_seconds() < next_glance_)
    return;
  next_glance_ = monotonic_seconds() + 0.25;
  look(position, own);
}

void CardHistory::note_refusal(Position position, Mib own) {
  // Asking the driver would take a context of the little that is left.
  if (machine_.devices[position].source == Source::driver) return;
  worst_ = {};
  saw_refusal_ = true;
  look(position, own);
}

CardState CardHistory::worst(Position position, Mib own_peak) {
  if (saw_refusal_) return worst_;
  look(position, 0);
  // Its own peak may have come between two looks.
  CardState state = worst_;
  const Mib unseen = std::clamp<Mib>(own_peak - state.own, 0, state.free.value_or(own_peak));
  state.own += unseen;
  if (state.free) *state.free -= unseen;
  return state;
}

}  // namespace gpuguard
