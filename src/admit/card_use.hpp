// Who holds a device's memory: the claims' processes, or outsiders.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "admit/rule.hpp"
#include "gpu/monitor.hpp"

namespace gpuguard {

// What the driver says of a device. It is asked while the ledger is not locked.
struct CardReading {
  std::optional<Mib> free;
  // A process may allocate or free between two questions, so they are listed before and after.
  std::vector<GpuProcess> before;
  std::vector<GpuProcess> after;
  bool lists_processes = false;
};

CardReading read_card(GpuMonitor& monitor, const Device& device, bool lists_processes);

struct CardUse {
  Room room;                // with as much for outsiders as they may have
  Mib least_outsiders = 0;  // and as little
  Mib most_outsiders = 0;   // and if claims that no listed process bears out have just ended
  bool is_calm = true;      // no process took or freed memory during the reading
  std::vector<GpuProcess> outsiders;
  std::vector<Mib> seen;    // for each claim, what its processes hold; 0 if they cannot be told
  std::vector<Mib> unseen;  // and if so, how much more it may hold than it has said
  // By their pids, what claims hold that have yet to say that they are on the device at all.
  std::map<int, Mib> unannounced;
};

// A reading that lists no processes counts all that is in use as the outsiders'.
CardUse card_use(const Device& device, const CardReading& reading,
                 const std::vector<Claim>& claims);

}  // namespace gpuguard
