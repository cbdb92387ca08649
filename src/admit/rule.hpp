// The rule for granting and growing claims, as pure functions of the ledger.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/claim.hpp"

namespace gpuguard {

// One device at this moment.
struct Room {
  Mib total = 0;
  Mib outsiders = 0;  // held by programs that have no claim, or kept for what tests left behind
  Mib overrun = 0;    // held by tests beyond what their claims say
  int most_clients = 0;
  bool is_taken = false;  // exclusive mode, and an outsider has it
  Mib unsure = 0;         // the part of `outsiders` that may belong to other tests after all

  Mib capacity() const { return total - outsiders; }
};

// From best to worst.
enum class Decision { grant, behind_claims, behind_outsiders };

// Whether `mine` may now have what `part`, one of its own, wants. `least` is what it cannot do
// without: with no other claim in its way it gets its wish if that much is there, and if that
// is 0, whatever outsiders do. `others` has no claim that `is_left`. `now` is in seconds since
// 1970.
//
// A claim that holds nothing is a newcomer. It leaves room for every holder that waits, and for
// earlier newcomers, so a small test overtakes a large one only where both fit. It is granted all
// its parts at once or none.
Decision judge_claim(const Claim& mine, const Claim::Part& part, Mib least,
                     const std::vector<Claim>& others, const Room& room, double now);

// Whether a test of its own run keeps `mine` from the device: by holding some of it, or by waiting
// for it, and for such a test elsewhere. That wait will end, however long it takes.
bool is_behind_own_run(const Claim& mine, const std::string& device,
                       const std::vector<Claim>& others);

// Whether a test that has not started may take its cores, of the `cores` that its run has. Of
// those that fit, the one that the runner started first goes first, since its order is the plan's.
bool has_cores(const Claim& mine, const std::vector<Claim>& others, int cores);

// A test that runs where it could use one of these devices, and has shown no use of any; one of
// this run if there is a choice. Null if there is none.
const Claim* empty_claim_among(const std::vector<Claim>& others, const std::string& run,
                               const std::vector<std::string>& devices);

// A test with an empty claim may take memory around the counter, and a test that is not counted
// cannot wait for it. So where one `bars_empty`, the later of the two does not start. Returns the
// claim that keeps `mine` from starting in this way, or null. `devices` are those that it can see.
const Claim* unseen_rival(const Claim& mine, bool starts_empty, const std::vector<Claim>& others,
                          const std::vector<std::string>& devices);

// The holder that must give way because some would wait for each other for ever; null if there is
// none. It is the youngest that may be stopped, or if none may, the youngest. `capacities` is by
// device, and one that is missing is taken to have room.
const Claim* choose_victim(const std::vector<Claim>& claims,
                           const std::map<std::string, Mib>& capacities);

}  // namespace gpuguard
