#include "admit/rule.hpp"

#include <algorithm>
#include <tuple>

namespace gpuguard {
namespace {

Mib taken_by(const Claim::Part& part) { return std::max(part.held, part.used); }

bool goes_before(const Claim& other, const Claim& newcomer) {
  return !other.is_stuck && (other.is_on_gpu() || other.number < newcomer.number);
}

Mib allocations_of(const Claim::Part& part) {
  return std::max(part.held, part.wanted) - part.contexts;
}

// The claims that hold memory on one device, each with its part there.
using Holders = std::vector<std::pair<const Claim*, const Claim::Part*>>;

// A test of unknown size that has made its contexts, and is probably about to allocate.
bool has_yet_to_allocate(const Claim& claim, double now) {
  return !claim.is_sized && claim.growths == 0 &&
         (claim.is_waiting() || now < claim.last_grown + 3);
}

// A test that has allocated only once, or little beside its contexts, is taken to be complete.
bool grows_in_steps(const Claim& claim, const Claim::Part& part) {
  return !claim.is_sized && claim.growths > 1 && allocations_of(part) > part.contexts;
}

// It has stopped once it has been still for as long as it grew.
bool is_still_growing(const Claim& claim, double now) {
  const double period = std::clamp(claim.last_grown - claim.first_held, 0.05, 10.0);
  return claim.is_waiting() || now < claim.last_grown + period;
}

// What a claim of `size` leaves free for larger ones that are growing: a quarter as much again.
// So the test that is furthest on can finish, where all would otherwise get halfway.
Mib room_to_grow(const Holders& holders, Mib size, double now) {
  Mib growing = 0;
  for (const auto& [claim, part] : holders) {
    if (taken_by(*part) > size && grows_in_steps(*claim, *part) && is_still_growing(*claim, now))
      growing += allocations_of(*part);
  }
  return growing / 4;
}

// What a newcomer of unknown size leaves free for holders that have only their contexts: as much
// as the growing tests have on average. And since a crowd of contexts can leave no room for any
// test's first allocation, at most 16 are let in at a time unless the card hardly feels them.
Mib room_to_begin(const Holders& holders, Mib capacity, double now) {
  Mib beginners = 0, contexts = 0, growers = 0, allocations = 0;
  for (const auto& [claim, part] : holders) {
    if (has_yet_to_allocate(*claim, now)) {
      ++beginners;
      contexts += taken_by(*part);
    } else if (grows_in_steps(*claim, *part)) {
      ++growers;
      allocations += allocations_of(*part);
    }
  }
  if (beginners >= 16 && contexts > capacity / 8) return capacity;
  return growers == 0 ? 0 : beginners * std::min(allocations / growers, capacity / 8);
}

// Of the waiting holders that fit now the largest goes first, since small ones fill gaps later.
bool displaces_larger(Mib wanted, Mib taken, const Holders& holders, Mib free_after) {
  const Mib free_now = free_after + wanted - taken;
  return std::any_of(holders.begin(), holders.end(), [&](const auto& holder) {
    const Mib more = holder.second->wanted - taken_by(*holder.second);
    return holder.second->wanted > wanted && more <= free_now && more > free_after;
  });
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

// On one of these devices, and of this run if there is a choice.
template <class Condition>
const Claim* running_claim(const std::vector<Claim>& claims, const std::string& run,
                           const std::vector<std::string>& devices, Condition condition) {
  const Claim* found = nullptr;
  for (const Claim& claim : claims) {
    const bool is_here = std::any_of(devices.begin(), devices.end(),
                                     [&](const std::string& id) { return claim.part_on(id); });
    if (is_here && claim.has_started && !claim.is_stale && condition(claim) &&
        (!found || claim.run == run))
      found = &claim;
  }
  return found;
}

}  // namespace

Decision judge_claim(const Claim& mine, const Claim::Part& part, Mib least,
                     const std::vector<Claim>& others, const Room& room, double now) {
  if (least > 0 && (room.is_taken || least > room.capacity() + room.unsure))
    return Decision::behind_outsiders;
  const bool is_newcomer = !mine.is_on_gpu();
  Mib taken = 0;
  int clients = mine.clients;
  Holders holders;
  for (const Claim& other : others) {
    const Claim::Part* theirs = other.part_on(part.device);
    if (!theirs) continue;
    const Mib size =
        std::max(taken_by(*theirs), is_newcomer && goes_before(other, mine) ? theirs->wanted : 0);
    if (size == 0) continue;
    if (mine.alone || other.alone) return Decision::behind_claims;
    taken += size;
    clients += other.clients;
    if (other.is_on_gpu() && !other.is_stuck) holders.emplace_back(&other, theirs);
  }
  if (taken == 0) return Decision::grant;
  // A holder that fits is delayed only while another runs, as choose_victim takes for granted.
  const bool may_delay =
      is_newcomer || std::any_of(holders.begin(), holders.end(),
                                 [](const auto& holder) { return !holder.first->is_waiting(); });
  if (may_delay && part.held == 0 && mine.clients > 0 && clients > room.most_clients)
    return Decision::behind_claims;
  const Mib free_after = room.capacity() - room.overrun - taken - part.wanted;
  if (free_after < 0) return Decision::behind_claims;

  // Only tests that ask for more can wait for each other for ever, so one with a size just starts.
  Mib headroom = 0;
  if (is_newcomer && !mine.is_sized) {
    headroom = room_to_grow(holders, 0, now) + room_to_begin(holders, room.capacity(), now);
  } else if (!is_newcomer) {
    const Claim::Part* posted = mine.part_on(part.device);  // as the others see it
    if (displaces_larger(part.wanted, posted ? taken_by(*posted) : 0, holders, free_after))
      return Decision::behind_claims;
    if (may_delay) headroom = room_to_grow(holders, part.held, now);
  }
  return headroom <= free_after ? Decision::grant : Decision::behind_claims;
}

bool is_behind_own_run(const Claim& mine, const std::string& device,
                       const std::vector<Claim>& others) {
  const auto is_held_by_own_run = [&](const std::string& id) {
    return std::any_of(others.begin(), others.end(), [&](const Claim& other) {
      const Claim::Part* part = other.part_on(id);
      return other.run == mine.run && !other.is_stale && part && taken_by(*part) > 0;
    });
  };
  for (const Claim& other : others) {
    const Claim::Part* here = other.part_on(device);
    if (other.run != mine.run || !here || here->wanted == 0 || !goes_before(other, mine)) continue;
    for (const Claim::Part& part : other.parts) {
      if (part.wanted > 0 && is_held_by_own_run(part.device)) return true;
    }
  }
  return is_held_by_own_run(device);
}

bool has_cores(const Claim& mine, const std::vector<Claim>& others, int cores) {
  if (mine.cores == 0) return true;
  int busy = 0;
  std::map<int, int> ahead;  // their cores, by pid
  for (const Claim& other : others) {
    if (other.run != mine.run || other.is_stale) continue;
    if (other.has_started) busy += other.cores;
    if (other.lacks_cores && other.pid < mine.pid) ahead[other.pid] = other.cores;
  }
  const auto fits = [&](int wanted) { return busy == 0 || busy + wanted <= cores; };
  for (const auto& [pid, wanted] : ahead) busy += fits(wanted) ? wanted : 0;
  return fits(mine.cores);
}

const Claim* empty_claim_among(const std::vector<Claim>& others, const std::string& run,
                               const std::vector<std::string>& devices) {
  return running_claim(others, run, devices, [](const Claim& other) {
    return !other.is_on_gpu() && !other.is_waiting();
  });
}

const Claim* unseen_rival(const Claim& mine, bool starts_empty, const std::vector<Claim>& others,
                          const std::vector<std::string>& devices) {
  if (mine.bars_empty) return empty_claim_among(others, mine.run, devices);
  return running_claim(others, mine.run, devices,
                       [&](const Claim& other) { return starts_empty && other.bars_empty; });
}

const Claim* choose_victim(const std::vector<Claim>& claims,
                           const std::map<std::string, Mib>& capacities) {
  // Holders that do not wait will end, and so will those that fit once they have.
  std::vector<const Claim*> blocked;
  for (const Claim& claim : claims) {
    if (claim.is_on_gpu() && claim.is_waiting() && !claim.is_stuck) blocked.push_back(&claim);
  }
  const auto first_that_fits = [&](const std::vector<const Claim*>& staying) {
    return std::find_if(staying.begin(), staying.end(), [&](const Claim* claim) {
      return fits_beside(*claim, staying, capacities);
    });
  };
  for (auto next = first_that_fits(blocked); next != blocked.end(); next = first_that_fits(blocked))
    blocked.erase(next);

  // Best is one whose memory alone lets another go on.
  const auto rank = [&](const Claim* claim) {
    std::vector<const Claim*> rest = blocked;
    rest.erase(std::find(rest.begin(), rest.end(), claim));
    return std::tuple(claim->may_stop, first_that_fits(rest) != rest.end(), claim->precedence,
                      claim->number);
  };
  std::vector<std::tuple<bool, bool, std::int64_t, std::int64_t>> ranks(blocked.size());
  std::transform(blocked.begin(), blocked.end(), ranks.begin(), rank);
  return ranks.empty() ? nullptr
                       : blocked[std::max_element(ranks.begin(), ranks.end()) - ranks.begin()];
}

}  // namespace gpuguard
