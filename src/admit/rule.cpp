#include "admit/rule.hpp"

#include <algorithm>
#include <tuple>

namespace gpuguard {
namespace {

Mib taken_by(const Claim::Part& part) { return std::max(part.held, part.used); }

bool goes_before(const Claim& other, const Claim& newcomer) {
  return !other.is_stuck && (other.holds_memory() || other.number < newcomer.number);
}

// Whether `mine` would get its wish if only `staying` held anything.
bool fits_beside(const Claim& mine, const std::vector<const Claim*>& staying,
                 const std::map<std::string, Mib>& capacities) {
  for (const Claim::Part& part : mine.parts) {
    if (part.wanted == 0 || capacities.count(part.device) == 0) continue;
    Mib taken = 0;
    for (const Claim* other : staying) {
      const Claim::Part* theirs = other == &mine ? nullptr : other->part_on(part.device);
      if (!theirs || taken_by(*theirs) == 0) continue;
      if (mine.alone || other->alone) return false;
      taken += taken_by(*theirs);
    }
    if (taken > 0 && taken + part.wanted > capacities.at(part.device)) return false;
  }
  return true;
}

}  // namespace

Decision judge_claim(const Claim& mine, const Claim::Part& part, Mib least,
                     const std::vector<Claim>& others, const Room& room, double /*now*/) {
  if (room.is_taken || least > room.capacity()) return Decision::behind_outsiders;
  const bool is_newcomer = !mine.holds_memory();
  Mib taken = 0;
  int clients = mine.clients;
  for (const Claim& other : others) {
    const Claim::Part* theirs = other.part_on(part.device);
    if (!theirs) continue;
    const Mib size =
        std::max(taken_by(*theirs), is_newcomer && goes_before(other, mine) ? theirs->wanted : 0);
    if (size == 0) continue;
    if (mine.alone || other.alone) return Decision::behind_claims;
    taken += size;
    clients += other.clients;
  }
  if (taken == 0) return Decision::grant;
  if (is_newcomer && mine.clients > 0 && clients > room.most_clients)
    return Decision::behind_claims;
  const Mib headroom = is_newcomer && !mine.is_sized ? room.capacity() / 8 : 0;
  return taken + room.overrun + part.wanted + headroom <= room.capacity() ? Decision::grant
                                                                          : Decision::behind_claims;
}

bool has_cores(const Claim& mine, const std::vector<Claim>& others, int cores) {
  int busy = 0;
  for (const Claim& other : others) {
    if (other.run == mine.run && other.has_started) busy += other.cores;
  }
  return mine.cores == 0 || busy == 0 || busy + mine.cores <= cores;
}

const Claim* choose_victim(const std::vector<Claim>& claims,
                           const std::map<std::string, Mib>& capacities) {
  // Holders that do not wait will end, and so will those that fit once they have.
  std::vector<const Claim*> blocked;
  for (const Claim& claim : claims) {
    if (claim.holds_memory() && claim.is_waiting() && !claim.is_stuck) blocked.push_back(&claim);
  }
  const auto first_that_fits = [&](const std::vector<const Claim*>& staying) {
    return std::find_if(staying.begin(), staying.end(), [&](const Claim* claim) {
      return fits_beside(*claim, staying, capacities);
    });
  };
  for (auto next = first_that_fits(blocked); next != blocked.end(); next = first_that_fits(blocked))
    blocked.erase(next);

  const auto rank = [&](const Claim* claim) {
    std::vector<const Claim*> rest = blocked;
    rest.erase(std::find(rest.begin(), rest.end(), claim));
    return std::tuple(claim->may_stop, first_that_fits(rest) != rest.end(), claim->number);
  };
  const auto victim =
      std::max_element(blocked.begin(), blocked.end(),
                       [&](const Claim* a, const Claim* b) { return rank(a) < rank(b); });
  return victim == blocked.end() ? nullptr : *victim;
}

}  // namespace gpuguard
