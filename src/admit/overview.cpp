#include "admit/overview.hpp"

#include <algorithm>
#include <tuple>

#include "util/processes.hpp"

namespace gpuguard {
namespace {

CardOverview overview_of_card(const Device& device, const std::vector<Claim>& claims,
                              GpuMonitor& monitor) {
  const CardReading reading =
      device.source == Source::driver ? CardReading() : read_card(monitor, device, true);
  const CardUse use = card_use(device, reading, claims);
  CardOverview card;
  card.device = device;
  card.free = reading.free;

  Mib used_by_left = 0;
  bool has_unseen_holder = false;
  for (size_t i = 0; i < claims.size(); ++i) {
    const Claim::Part* part = claims[i].part_on(device.id);
    CardOverview::Entry entry{claims[i], part ? *part : Claim::Part{device.id}};
    has_unseen_holder |= use.seen[i] == 0 && entry.part.used > 0;
    if (use.seen[i] > 0) entry.part.used = use.seen[i];
    if (claims[i].is_left) used_by_left += std::max(entry.part.used, entry.part.held);
    if (entry.part.held > 0 || entry.part.used > 0)
      (claims[i].is_left ? card.left : card.holders).push_back(entry);
    if (entry.part.wanted > 0) card.queue.push_back(entry);
  }
  std::sort(card.holders.begin(), card.holders.end(), [](const auto& a, const auto& b) {
    return std::tie(a.claim.since, a.claim.number) < std::tie(b.claim.since, b.claim.number);
  });
  std::sort(card.queue.begin(), card.queue.end(), [](const auto& a, const auto& b) {
    return std::tuple(a.claim.is_stuck, !a.claim.holds_memory(), a.claim.number) <
           std::tuple(b.claim.is_stuck, !b.claim.holds_memory(), b.claim.number);
  });

  // In a container, a pid that is not ours may be a holder's.
  for (const GpuProcess& process : use.outsiders) {
    if (!has_unseen_holder || is_running(process.pid)) card.unguarded.push_back(process);
  }
  const Mib outsiders = reading.free ? use.room.outsiders : used_by_left;
  card.unguarded_memory = std::max<Mib>(outsiders - used_by_left, 0);
  if (device.total > 0) card.capacity = std::max<Mib>(device.total - outsiders, 0);
  return card;
}

}  // namespace

std::vector<CardOverview> overview_of(std::vector<Device> devices, const std::vector<Claim>& claims,
                                      GpuMonitor& monitor) {
  for (const Claim& claim : claims) {
    for (const Claim::Part& part : claim.parts) {
      const auto is_it = [&](const Device& device) { return device.id == part.device; };
      if (std::none_of(devices.begin(), devices.end(), is_it))
        devices.emplace_back().id = part.device;
    }
  }
  std::vector<CardOverview> cards;
  cards.reserve(devices.size());
  for (const Device& device : devices) cards.push_back(overview_of_card(device, claims, monitor));
  return cards;
}

}  // namespace gpuguard
