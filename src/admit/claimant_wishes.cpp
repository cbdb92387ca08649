// How a claimant asks for memory: on which devices, whether it gets it, and if not, why.
#include <algorithm>
#include <tuple>

#include "admit/claimant.hpp"
#include "admit/usage.hpp"
#include "gpu/mps_limit.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

// How long a look at a card stands. Only outsiders can outdate it.
constexpr double look_lifetime = 0.25;

}  // namespace

Claimant::Readings Claimant::read_cards(const std::vector<Wish>& wishes, bool exactly) const {
  Readings readings;
  const auto read = [&](Position position, Mib least) {
    const Device& device = machine_.devices[position];
    const auto look = looks_.find(position);
    const bool stands = look != looks_.end() && (look->second.is_exact || !exactly) &&
                        monotonic_seconds() < look->second.time + look_lifetime;
    if (stands || readings.count(position) > 0) return;
    // Asking the driver costs a context, so trust what the run saw at its start if that is enough.
    if (device.source == Source::driver && least <= device.free) {
      readings[position].lists_processes = true;
    } else {
      readings[position] = read_card(machine_.monitor, device, exactly);
    }
  };
  for (const Wish& wish : wishes) {
    if (wish.size == 0 && wish.choices.size() == 1) continue;
    for (const Position position : wish.choices) read(position, wish.least);
  }
  // A deadlock may run through any device.
  for (Position i = 0; exactly && claim_.is_on_gpu() && i < machine_.devices.size(); ++i)
    read(i, 0);
  return readings;
}

Room Claimant::room(Position position, bool despite_outsiders) const {
  const Device& device = machine_.devices[position];
  const auto look = looks_.find(position);
  Room room =
      look == looks_.end() || despite_outsiders ? Room{device.total} : look->second.use.room;
  room.most_clients = mps_client_limit(device.architecture, machine_.driver);
  return room;
}

// A test that holds little or nothing yet still takes its turns on the device.
Mib Claimant::load(Position position) const {
  const Device& device = machine_.devices[position];
  Mib sum = room(position, false).outsiders;
  for (const Claim& other : others_) {
    if (const Claim::Part* part = other.part_on(device.id))
      sum += std::max({part->held, part->wanted, device.total / 8});
  }
  return sum;
}

Decision Claimant::judge(Position position, Mib size, Mib least, bool despite_outsiders) const {
  if (size == 0) return Decision::grant;
  const Room here = room(position, despite_outsiders);
  const Claim::Part wish{machine_.devices[position].id, held(position),
                         std::clamp<Mib>(here.capacity(), 1, size)};
  return judge_claim(claim_, wish, least, others_, here, wall_seconds());
}

Strings Claimant::device_ids() const {
  Strings ids;
  for (const Device& device : machine_.devices) ids.push_back(device.id);
  return ids;
}

Mib Claimant::possible_capacity(Position position) const {
  const auto look = looks_.find(position);
  if (look == looks_.end()) return 0;
  const std::vector<GpuProcess>& holders = look->second.use.outsiders;
  const bool are_named = shares_drivers_pids() &&
                         std::all_of(holders.begin(), holders.end(), [](const GpuProcess& holder) {
                           return is_stranger(holder.pid);
                         });
  return are_named ? 0 : machine_.devices[position].free;
}

void Claimant::find_cause(Position position, Mib least, Decision decision, Reply& reply) const {
  const std::string& device = machine_.devices[position].id;
  if (decision == Decision::behind_claims)
    reply.is_behind_own_run |= is_behind_own_run(claim_, device, others_);
  if (decision != Decision::behind_outsiders) return;
  const Claim* suspect = empty_claim_among(others_, claim_.run, device_ids());
  if (suspect && least <= possible_capacity(position)) {
    reply.is_behind_test = true;
    reply.is_behind_own_run |= suspect->run == claim_.run;
  }
  // A serial run may have stopped the server by the time that it comes to this test.
  for (const Claim& server : left_) {
    const auto is_its_user = [&](const Claim& other) {
      return other.run == server.run && other.has_started && !other.is_waiting() && !other.is_stale;
    };
    const Claim::Part* part = server.part_on(device);
    if (!part || part->held == 0 || std::none_of(others_.begin(), others_.end(), is_its_user))
      continue;
    reply.is_behind_test = true;
    reply.is_behind_own_run |= server.run == claim_.run;
  }
}

std::string Claimant::describe_wait(Position position, Mib size) const {
  const Device& device = machine_.devices[position];
  Strings names;
  for (const Claim& other : others_) {
    const Claim::Part* part = other.part_on(device.id);
    const bool is_ahead =
        part && part->wanted > 0 && !other.is_stuck && other.number < claim_.number;
    const Mib taken = part ? std::max(part->held, part->used) : 0;
    if (taken == 0 && !is_ahead) continue;
    names.push_back("test " + other.test + " (uid " + std::to_string(other.uid) + ", pid " +
                    std::to_string(other.pid) + ", " +
                    (other.alone ? "the whole GPU" : mib_text(taken > 0 ? taken : part->wanted)) +
                    (taken > 0 ? ")" : ", ahead in the queue)"));
  }
  constexpr size_t most_named = 6;
  if (const size_t count = names.size(); count > most_named) {
    names.resize(most_named);
    names.push_back(count_of(static_cast<std::int64_t>(count - most_named), "more test"));
  }
  const CardUse& use = looks_.at(position).use;
  for (const GpuProcess& process : use.outsiders) {
    names.push_back(process_name(process.pid) + " (pid " + std::to_string(process.pid) + ", " +
                    mib_text(process.memory) + ")");
  }
  if (use.outsiders.empty() && use.room.outsiders > 0)
    names.push_back("other programs (" + mib_text(use.room.outsiders) + ")");
  return "it needs " + (claim_.alone ? "all of " : mib_text(size) + " on ") + device.label() +
         ", whose " + mib_text(device.total) + " are held by " + join(names, ", ");
}

void Claimant::take(const std::vector<Wish>& wishes, const Positions& positions) {
  const bool was_holder = claim_.holds_memory();
  for (size_t i = 0; i < wishes.size(); ++i) {
    const Wish& wish = wishes[i];
    Mib size = wish.size;
    if (wish.spare > 0 && judge(positions[i], size + wish.spare, 0, false) == Decision::grant)
      size += wish.spare;
    // A look that lists no processes understates the capacity, but then all of `size` is free.
    const Mib most = claim_.alone ? machine_.devices[positions[i]].total
                                  : room(positions[i], false).capacity() + held(positions[i]);
    if (size > 0) size = std::clamp<Mib>(most, 1, size);
    part(positions[i]).held = std::max(held(positions[i]), size);
    part(positions[i]).contexts = wish.contexts;
    // Newcomers may be held back until it has shown its size.
    if (wish.is_for_allocation && claim_.growths++ == 0) ledger_->announce();
  }
  claim_.has_started = true;
  claim_.last_grown = wall_seconds();
  if (!was_holder) claim_.first_held = claim_.last_grown;
}

// What keeps a test from starting besides memory. Nobody leaves room for it meanwhile.
void Claimant::wait_for_turn(bool wants_memory, Reply& reply) {
  const Claim* rival = unseen_rival(claim_, !wants_memory, others_, device_ids());
  if (rival && !(rival->run == claim_.run ? heeds_own_rivals_ : heeds_other_rivals_))
    rival = nullptr;
  if (!has_cores(claim_, others_, machine_.cores)) {
    claim_.reason = "its " + count_of(claim_.cores, "rank") + " would crowd the " +
                    count_of(machine_.cores, "core") + " of this run, which other MPI tests use";
    reply.is_behind_own_run = true;
    claim_.lacks_cores = reply.decision == Decision::grant && !rival;
  } else if (rival) {
    claim_.reason = claim_.bars_empty
                        ? "it is to run again alone, and test " + rival->test + " may use its GPU"
                        : "it may use the GPU on which test " + rival->test + " runs again alone";
    reply.is_behind_own_run = rival->run == claim_.run;
    reply.is_behind_rival = true;
  } else {
    return;
  }
  claim_.is_stuck = true;
  reply.decision = Decision::behind_claims;
}

Reply Claimant::decide(const std::vector<Wish>& wishes, bool despite_outsiders) {
  const bool wants_memory =
      std::any_of(wishes.begin(), wishes.end(), [](const Wish& wish) { return wish.size > 0; });
  if (claim_.number == 0 && wants_memory) {
    for (const Claim& other : others_) claim_.number = std::max(claim_.number, other.number);
    ++claim_.number;
  }
  if (!claim_.has_started) claim_.parts.clear();
  for (Claim::Part& part : claim_.parts) part.wanted = 0;
  claim_.reason.clear();
  claim_.lacks_cores = false;

  Reply reply;
  for (const Wish& wish : wishes) {
    // A size keeps to its best choice while that has room. The rest go where there is least to do.
    std::optional<std::tuple<Decision, bool, Mib, Position>> best;
    for (const Position choice : wish.choices) {
      if (std::count(reply.positions.begin(), reply.positions.end(), choice) > 0) continue;
      const Decision decision = judge(choice, wish.size, wish.least, despite_outsiders);
      const bool is_kept = decision == Decision::grant && wish.size > 0 && !claim_.alone &&
                           choice == wish.choices[0] && room(choice, false).capacity() >= wish.size;
      const std::tuple rank(decision, !is_kept, load(choice), choice);
      if (!best || rank < *best) best = rank;
    }
    const auto [decision, is_moved, load, position] = best.value();
    reply.positions.push_back(position);
    if (decision > reply.decision) claim_.reason = describe_wait(position, wish.size);
    reply.decision = std::max(reply.decision, decision);
    find_cause(position, wish.least, decision, reply);
  }
  claim_.is_stuck = reply.decision == Decision::behind_outsiders;
  if (!claim_.has_started) wait_for_turn(wants_memory, reply);
  for (size_t i = 0; i < wishes.size() && reply.decision != Decision::grant; ++i) {
    const Mib capacity = room(reply.positions[i], despite_outsiders).capacity();
    const Mib size = std::max<Mib>(wishes[i].size, 1);
    part(reply.positions[i]).wanted = claim_.is_stuck ? size : std::clamp<Mib>(capacity, 1, size);
  }
  if (reply.decision == Decision::behind_claims && claim_.is_on_gpu()) {
    std::map<std::string, Mib> capacities;
    for (Position i = 0; i < machine_.devices.size(); ++i)
      capacities[machine_.devices[i].id] = room(i, false).capacity() - room(i, false).overrun;
    others_.push_back(claim_);
    reply.must_give_way = choose_victim(others_, capacities) == &others_.back();
    others_.pop_back();
  }
  return reply;
}

Reply Claimant::ask(const std::vector<Wish>& wishes, bool despite_outsiders) {
  // Listing a card's processes is slow while contexts are being made, and most cards have room even
  // if all that is in use is taken for outsiders'.
  const bool was_waiting = claim_.is_waiting();
  bool exactly = was_waiting || claim_.alone ||
                 std::any_of(wishes.begin(), wishes.end(), [&](const Wish& wish) {
                   return wish.choices.size() > 1 ||
                          machine_.devices[wish.choices[0]].mode != ComputeMode::shared;
                 });
  const double start = monotonic_seconds();
  Reply reply;
  for (bool is_settled = false; !is_settled; exactly = true) {
    transact(read_cards(wishes, exactly), [&] {
      reply = decide(wishes, despite_outsiders);
      bool has_ample_room = reply.decision == Decision::grant;
      for (size_t i = 0; i < wishes.size(); ++i)
        has_ample_room &= wishes[i].size <= room(reply.positions[i], false).capacity();
      is_settled = exactly || has_ample_room;
      if (is_settled && reply.decision == Decision::grant) take(wishes, reply.positions);
      if (claim_.parts.empty()) part(reply.positions.at(0));
      if (was_waiting && !claim_.is_waiting()) ledger_->announce();
    });
  }
  asked_at_ = monotonic_seconds();
  // Every look reads every claim, so those far back in the queue look less often.
  const auto ahead = std::count_if(others_.begin(), others_.end(), [&](const Claim& other) {
    return !claim_.holds_memory() && other.is_waiting() && !other.is_stuck &&
           other.number < claim_.number;
  });
  rest_ = std::min(0.01 * static_cast<double>(ahead) + 2 * (asked_at_ - start), 0.5);
  return reply;
}

double Claimant::pause() const { return std::clamp(rest_ / 2, 0.005, tick); }

bool Claimant::has_news() const {
  const double age = monotonic_seconds() - asked_at_;
  return !ledger_ || age > 0.1 + 3 * rest_ || (age > rest_ && ledger_->stamp() != stamp_);
}

}  // namespace gpuguard
