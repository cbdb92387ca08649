#include "admit/card_use.hpp"

#include <algorithm>
#include <map>

#include "util/processes.hpp"

namespace gpuguard {
namespace {

// The nearest ancestor that has a claim; `owners` gives the claim by pid.
std::optional<size_t> claim_of_process(int pid, const std::map<int, size_t>& owners) {
  for (int depth = 0; pid > 0 && depth < 64 && !owners.empty(); ++depth, pid = parent_of(pid)) {
    if (const auto found = owners.find(pid); found != owners.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace

CardReading read_card(GpuMonitor& monitor, const Device& device, bool lists_processes) {
  CardReading reading;
  reading.lists_processes = lists_processes;
  if (lists_processes) reading.before = monitor.processes(device);
  reading.free = monitor.free_memory(device);
  if (lists_processes) reading.after = monitor.processes(device);
  return reading;
}

CardUse card_use(const Device& device, const CardReading& reading,
                 const std::vector<Claim>& claims) {
  std::map<int, size_t> owners;
  for (size_t i = 0; i < claims.size(); ++i) {
    for (const int pid : claims[i].is_left ? claims[i].left : std::vector{claims[i].pid})
      owners[pid] = i;
  }
  std::map<int, std::pair<Mib, Mib>> processes;
  for (const GpuProcess& process : reading.before) processes[process.pid].first = process.memory;
  for (const GpuProcess& process : reading.after) processes[process.pid].second = process.memory;

  CardUse use;
  use.seen.resize(claims.size());
  use.unseen.resize(claims.size());
  std::vector<Mib> least(claims.size()), most(claims.size());
  Mib vanished = 0;
  Mib listed = 0;
  for (const auto& [pid, memory] : processes) {
    const auto [low, high] = std::minmax(memory.first, memory.second);
    use.is_calm &= low == high;
    if (const auto owner = claim_of_process(pid, owners)) {
      least[*owner] += low;
      most[*owner] += high;
      use.seen[*owner] += memory.second;
    } else if (memory.second > 0 || high == 0) {
      use.outsiders.push_back({pid, memory.second});
      listed += memory.second;
    } else {
      vanished += high;
    }
  }

  Room& room = use.room;
  room.total = device.total;
  room.outsiders = device.total - reading.free.value_or(device.free);
  use.least_outsiders = room.outsiders - vanished;
  Mib kept = 0;
  Mib on_trust = 0;
  bool has_holders = false;
  for (size_t i = 0; i < claims.size(); ++i) {
    const Claim::Part* found = claims[i].part_on(device.id);
    const Claim::Part part = found ? *found : Claim::Part();
    if (most[i] == 0 && reading.free && reading.lists_processes) {
      // In a container, a holder's processes cannot be told from outsiders; it says what it has.
      least[i] = part.used;
      most[i] = std::max(part.held, part.used);
      if (!claims[i].is_left) {
        use.unseen[i] = most[i] - least[i];
        on_trust += least[i];
      }
    }
    if (claims[i].is_left) {
      // A serial run would meet it too, so it is an outsider, and keeps what it has not yet taken.
      kept += std::max<Mib>(part.held - least[i], 0);
      continue;
    }
    has_holders |= part.held > 0;
    room.outsiders -= least[i];
    use.least_outsiders -= most[i];
    const Mib said = std::max(part.held, part.used);
    if (least[i] > said)
      (said > 0 ? room.overrun : use.unannounced[claims[i].pid]) += least[i] - said;
  }
  const Mib unlisted = std::max<Mib>(on_trust - listed, 0);
  use.most_outsiders = std::max<Mib>(room.outsiders + unlisted, 0) + kept;
  room.outsiders = std::max<Mib>(room.outsiders, 0) + kept;
  use.least_outsiders = std::max<Mib>(use.least_outsiders, 0);
  room.is_taken = device.mode == ComputeMode::exclusive && !has_holders && !use.outsiders.empty();
  return use;
}

}  // namespace gpuguard
