#include "admit/claimant.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "util/error.hpp"

namespace gpuguard {
namespace {

// What the driver may hold for a process without putting it down to it.
constexpr Mib blur_of_a_process = 16;

}  // namespace

Claimant::Claimant(const Machine& machine, Claim claim)
    : machine_(machine), claim_(std::move(claim)) {}

// The run's own directory still keeps its tests from each other.
void Claimant::fall_back(const std::string& problem) {
  if (std::exchange(is_private_, true)) throw Error(problem);
  machine_.note({"gpu-state-unusable", "",
                 problem + ", so tests were guarded only against those of this run. Set "
                           "GPUGUARD_STATE_DIR to a directory that all users can write"});
  ledger_ = std::make_unique<Ledger>(machine_.own_ledger);
}

void Claimant::transact(const Readings& readings, const std::function<void()>& work) {
  try {
    if (!ledger_) ledger_ = std::make_unique<Ledger>(Ledger::path_for_claims(machine_.settings));
    const Ledger::Lock lock(*ledger_, machine_.settings.probe_timeout());
    has_seen_change_ |= !stamp_.empty() && ledger_->stamp() != stamp_;
    Notices notices;
    others_ = ledger_->others(lock, machine_.devices, notices);
    for (const Notice& notice : notices) machine_.note(notice);
    others_.push_back(claim_);
    for (const auto& [position, reading] : readings) {
      CardUse use = card_use(machine_.devices[position], reading, others_);
      use.room.unsure = std::min(use.room.outsiders,
                                 std::accumulate(use.unseen.begin(), use.unseen.end() - 1, Mib{0}));
      use.room.overrun += use.unannounced[claim_.pid];
      use.unannounced.erase(claim_.pid);
      looks_[position] = {std::move(use), monotonic_seconds(), reading.lists_processes};
    }
    others_.pop_back();
    const auto left = std::stable_partition(others_.begin(), others_.end(),
                                            [](const Claim& other) { return !other.is_left; });
    left_.assign(left, others_.end());
    others_.erase(left, others_.end());
    add_unannounced();
    has_met_others_ |= !others_.empty();
    work();
    ledger_->post(lock, claim_);
    stamp_ = ledger_->stamp();
  } catch (const Error& error) {
    fall_back(error.what());
    transact(readings, work);
  }
}

// A test that goes around the counter is on a device before its own launcher has seen it there.
void Claimant::add_unannounced() {
  for (const auto& [position, look] : looks_) {
    if (monotonic_seconds() > look.time + 1) continue;
    for (Claim& other : others_) {
      const auto found = look.use.unannounced.find(other.pid);
      if (found == look.use.unannounced.end()) continue;
      Mib& used = other.add_part(machine_.devices[position].id).used;
      if (used == 0) used = found->second;
    }
  }
}

Mib Claimant::held(Position position) const {
  const Claim::Part* part = claim_.part_on(machine_.devices[position].id);
  return part ? part->held : 0;
}

void Claimant::stop_waiting() {
  if (!claim_.is_waiting()) return;
  for (Claim::Part& part : claim_.parts) part.wanted = 0;
  claim_.is_stuck = claim_.lacks_cores = false;
  claim_.reason.clear();
  transact({}, [&] { ledger_->announce(); });
}

void Claimant::shrink_to(const std::vector<Mib>& sizes) {
  bool is_smaller = false;
  for (Position i = 0; i < sizes.size(); ++i) {
    if (held(i) <= sizes[i]) continue;
    part(i).held = sizes[i];
    part(i).contexts = std::min(part(i).contexts, sizes[i]);
    part(i).used = std::min(part(i).used, sizes[i]);
    is_smaller = true;
  }
  if (!claim_.holds_memory() && !claim_.is_waiting()) claim_.number = 0;
  if (is_smaller) transact({}, [&] { ledger_->announce(); });
}

Mib Claimant::set_used(const std::vector<Mib>& used) {
  Mib change = 0;
  for (Position i = 0; i < used.size(); ++i) {
    if (used[i] > 0 || claim_.part_on(machine_.devices[i].id))
      change += std::abs(used[i] - std::exchange(part(i).used, used[i]));
  }
  return change;
}

void Claimant::refresh() {
  transact({}, [] {});
}

void Claimant::restore() {
  try {
    if (ledger_) ledger_->restore();
  } catch (const Error&) {
    // The next request finds out whether the directory is lost for good.
  }
}

std::vector<Claim> Claimant::neighbours(Position position) const {
  std::vector<Claim> found;
  for (const Claim& other : others_) {
    const Claim::Part* part = other.part_on(machine_.devices[position].id);
    if (part && (part->held > 0 || part->used > 0)) found.push_back(other);
  }
  return found;
}

bool Claimant::may_have_company(Position position) const {
  return std::any_of(others_.begin(), others_.end(), [&](const Claim& other) {
    return other.has_started &&
           (other.part_on(machine_.devices[position].id) || !other.holds_memory());
  });
}

bool Claimant::has_been_only_claim() {
  if (!has_met_others_ && (!ledger_ || ledger_->stamp() != stamp_)) refresh();
  return !has_met_others_ && !has_seen_change_;
}

std::pair<Mib, Mib> Claimant::capacity_and_use(Position position, Mib own) {
  const Device& device = machine_.devices[position];
  // Neighbours blur every reading a little. A test that checks for leaks must not see that, so the
  // last figure stands for as long as it may be right.
  const auto steady = steady_outsiders_.try_emplace(position, device.total - device.free);
  Mib& outsiders = steady.first->second;
  if (device.source != Source::nvml) return {device.total - outsiders, own};
  part(position).used = own;
  // The figure from the start of the run may include another run's tests.
  bool is_in_doubt = steady.second;
  for (int tries = 4;; --tries) {
    const CardReading reading = read_card(machine_.monitor, device, true);
    transact({{position, reading}}, [] {});
    const CardUse& use = looks_.at(position).use;
    const bool is_seen = use.seen.back() > 0;
    const Mib most = is_seen ? use.most_outsiders : use.room.outsiders;
    const Mib blur = blur_of_a_process * static_cast<Mib>(reading.after.size());
    const bool is_high = outsiders > most + (is_in_doubt ? blur_of_a_process : blur);
    const bool is_low = outsiders < use.least_outsiders - blur;
    is_in_doubt |= is_high;
    if (is_high && (is_seen || tries == 0)) outsiders = most;
    if (is_low && tries == 0) outsiders = use.room.outsiders;
    // A neighbour may have come or gone during the reading.
    const bool may_be_less = is_in_doubt && is_seen && !use.is_calm &&
                             outsiders > use.least_outsiders + blur_of_a_process;
    if ((is_high || is_low || may_be_less) && tries > 0) continue;
    return {device.total - outsiders, is_seen ? use.seen.back() : own};
  }
}

Descriptor Claimant::hand_down() const {
  return ledger_ && !is_private_ ? ledger_->hand_down() : Descriptor();
}

void Claimant::release(const std::vector<int>& survivors) {
  if (ledger_ && !survivors.empty() && claim_.holds_memory()) {
    claim_.is_left = true;
    claim_.left = survivors;
    claim_.alone = false;
    for (Claim::Part& part : claim_.parts) part.wanted = 0;
    transact({}, [&] { ledger_->announce(); });
    ledger_->leave_to(survivors);
  }
  ledger_.reset();
}

}  // namespace gpuguard
