#include "admit/reservation.hpp"

#include <algorithm>
#include <map>

#include "exec/mps_service.hpp"
#include "exec/summary.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

std::string name_holders(const std::vector<Claim>& claims, const std::string& device,
                         const std::vector<GpuProcess>& outsiders, Mib outside) {
  Strings names;
  for (const Claim& claim : claims) {
    names.push_back("test " + claim.test + " (" + claim.owner + ", pid " +
                    std::to_string(claim.pid) + ", " +
                    (claim.alone ? "the whole GPU" : mib_text(claim.share_on(device).value_or(0))) +
                    (claim.state == Claim::State::holding ? ")" : ", ahead in the queue)"));
  }
  for (const GpuProcess& process : outsiders) {
    names.push_back(process_name(process.pid) + " (pid " + std::to_string(process.pid) + ", " +
                    mib_text(process.memory) + ")");
  }
  if (outsiders.empty() && outside > 0)
    names.push_back("other programs (" + mib_text(outside) + ")");
  return join(names, ", ");
}

}  // namespace

Reservation::Reservation(const Ticket& ticket, const Run& run, GpuMonitor& monitor, int ancestor,
                         int launcher)
    : ticket_(ticket), run_(run), monitor_(monitor), launcher_(launcher) {
  for (const std::int64_t position : ticket.devices)
    claim_.devices.push_back(run.devices.at(position).id);
  claim_.shares = ticket.shares;
  claim_.alone = ticket.alone;
  claim_.clients = ticket.clients;
  claim_.test = ticket.test;
  claim_.pid = ancestor;
}

// The run's own directory still keeps this ctest's tests from each other.
void Reservation::fall_back(const std::string& problem) {
  if (std::exchange(is_private_, true)) throw Error(problem);
  if (!problem.empty()) {
    run_.note(notice("gpu-state-unusable", "",
                     problem + ", so tests were guarded only against those of this run. Set "
                               "GPUGUARD_STATE_DIR to a directory that all users can write"));
  }
  ledger_ = std::make_unique<Ledger>(run_.directory + "/claims");
  claim_.number = 0;
}

Room Reservation::room_on(size_t nth, const std::vector<Claim>& others,
                          std::vector<GpuProcess>& outsiders) {
  const Device& device = run_.devices.at(ticket_.devices[nth]);
  std::vector<Claim> holders;
  for (const Claim& other : others) {
    if (other.state == Claim::State::holding && other.share_on(device.id)) holders.push_back(other);
  }
  // Asking the driver costs a context, so trust what ctest saw at its start if that is enough.
  const bool ask = device.source != Source::driver || ticket_.least[nth] > device.free;
  // A holder may allocate or free between two readings. Crediting it with the lesser of what it
  // had before and after can only make the outsiders look larger.
  std::map<int, Mib> before;
  if (!holders.empty()) {
    for (const GpuProcess& process : monitor_.processes(device))
      before[process.pid] = process.memory;
  }
  const auto free = ask ? monitor_.free_memory(device) : std::nullopt;
  Room room{device.total, device.total - free.value_or(device.free)};
  if (!free) return room;

  std::vector<Mib> used(holders.size());
  for (const GpuProcess& process : monitor_.processes(device)) {
    const auto holder = std::find_if(holders.begin(), holders.end(), [&](const Claim& claim) {
      return descends_from(process.pid, claim.pid);
    });
    if (holder == holders.end()) {
      outsiders.push_back(process);
    } else {
      used[holder - holders.begin()] += std::min(process.memory, before[process.pid]);
    }
  }
  for (size_t i = 0; i < holders.size(); ++i) {
    // In a container, a holder's processes cannot be told from outsiders; it says what it has.
    const bool is_hidden =
        used[i] == 0 && (!outsiders.empty() || device.source != Source::nvml || room.outsiders > 0);
    if (is_hidden) used[i] = std::min(holders[i].used, *holders[i].share_on(device.id));
    room.outsiders -= used[i];
    room.overrun += std::max<Mib>(used[i] - *holders[i].share_on(device.id), 0);
  }
  room.outsiders = std::max<Mib>(room.outsiders, 0);
  room.is_taken = device.mode == ComputeMode::exclusive && holders.empty() && !outsiders.empty();
  return room;
}

Verdict Reservation::decide(const std::vector<Claim>& others, bool despite_outsiders,
                            std::string& reason) {
  Verdict worst = Verdict::start;
  for (size_t nth = 0; nth < claim_.devices.size(); ++nth) {
    std::vector<GpuProcess> outsiders;
    Room room = room_on(nth, others, outsiders);
    if (despite_outsiders) room = {room.total};
    room.most_clients = mps_client_limit(run_.devices[ticket_.devices[nth]]);
    const Verdict verdict = judge_claim(claim_, nth, ticket_.least.at(nth), others, room);
    if (verdict <= worst) continue;
    worst = verdict;
    reason = "it needs " + (claim_.alone ? "all of " : mib_text(claim_.shares[nth]) + " on ") +
             run_.devices[ticket_.devices[nth]].label() + ", whose " + mib_text(room.total) +
             " are held by " +
             name_holders(claims_ahead(claim_, nth, others), claim_.devices[nth], outsiders,
                          room.outsiders);
  }
  return worst;
}

Verdict Reservation::try_to_start(bool despite_outsiders, std::string& reason) {
  try {
    if (!ledger_) ledger_ = std::make_unique<Ledger>(Ledger::path(run_.settings));
    // A ctest inside a guarded test would wait for that test.
    if (ledger_->is_inside_claim()) fall_back("");
    const Ledger::Lock lock(*ledger_, run_.settings.probe_timeout());
    std::vector<Record> notices;
    const std::vector<Claim> others = ledger_->others(lock, notices);
    for (const Record& entry : notices) run_.note(entry);
    if (claim_.number == 0) {
      for (const Claim& other : others) claim_.number = std::max(claim_.number, other.number);
      ++claim_.number;
    }
    const Verdict verdict = decide(others, despite_outsiders, reason);
    claim_.state = verdict == Verdict::start           ? Claim::State::holding
                   : verdict == Verdict::behind_claims ? Claim::State::waiting
                                                       : Claim::State::stuck;
    ledger_->post(lock, claim_);
    return verdict;
  } catch (const Error& error) {
    fall_back(error.what());
    return try_to_start(despite_outsiders, reason);
  }
}

double Reservation::acquire(const std::function<bool()>& is_wanted) {
  const Device& first = run_.devices.at(ticket_.devices.at(0));
  monitor_.warm_up(first);
  const double start = monotonic_seconds();
  std::string reason;
  for (bool is_first = true;; is_first = false) {
    const double waited = monotonic_seconds() - start;
    // A test whose need is only a guess may need no GPU at all, so in the end it gets its try.
    const Verdict verdict = try_to_start(ticket_.is_guess && waited >= ticket_.wait_limit, reason);
    if (verdict == Verdict::start) return is_first ? 0 : waited;
    if (is_first)
      run_.note(Record()
                    .set("event", "wait")
                    .set("test", ticket_.test)
                    .set("pid", launcher_)
                    .set("reason", reason));
    if (waited >= ticket_.wait_limit || !is_wanted()) {
      release();
      throw Error("gpu-busy: the test never started: after " + fixed(waited, 1) +
                  " s of waiting, " + reason);
    }
    // Short waits end promptly, and long ones leave the driver in peace.
    sleep_seconds(std::clamp(waited / 10, first.source == Source::described ? 0.002 : 0.02, 0.1));
  }
}

void Reservation::publish(Mib used) {
  if (!ledger_ || used == claim_.used) return;
  try {
    const Ledger::Lock lock(*ledger_, 0.01);
    claim_.used = used;
    ledger_->post(lock, claim_);
  } catch (const Error&) {
    // The next sample tries again.
  }
}

std::vector<Claim> Reservation::holders_of(const Device& device) const {
  std::vector<Claim> holders;
  if (!ledger_) return holders;
  try {
    std::vector<Record> notices;
    for (const Claim& claim : ledger_->others(Ledger::Lock(*ledger_, 0.05), notices)) {
      if (claim.state == Claim::State::holding && claim.share_on(device.id))
        holders.push_back(claim);
    }
    for (const Record& entry : notices) run_.note(entry);
  } catch (const Error&) {
    // Their processes are then named as any others.
  }
  return holders;
}

void Reservation::hand_down() const {
  if (ledger_ && !is_private_) ledger_->hand_down();
}

void Reservation::release() { ledger_.reset(); }

}  // namespace gpuguard
