// A test's claim on device memory, and the rule that decides when it is granted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/size.hpp"
#include "util/record.hpp"

namespace gpuguard {

struct Claim {
  enum class State { waiting, stuck, holding };  // stuck: unguarded programs alone are in its way

  std::int64_t number = 0;  // its place in the queue
  State state = State::waiting;
  std::vector<std::string> devices;  // by Device::id
  std::vector<Mib> shares;
  bool alone = false;
  int clients = 0;  // of MPS, on each device
  Mib used = 0;     // what it holds on each device, by its own launcher's last look
  std::string test;
  int pid = 0;
  std::string owner;  // from the file, not from its content

  std::optional<Mib> share_on(const std::string& device) const;
  Record record() const;
  static std::optional<Claim> from(const Record& record);
};

// One device at this moment.
struct Room {
  Mib total = 0;
  Mib outsiders = 0;  // held by programs that have no claim
  Mib overrun = 0;    // held by tests beyond their claims
  int most_clients = 0;
  bool is_taken = false;  // exclusive mode, and an outsider has it
};

enum class Verdict { start, behind_claims, behind_outsiders };

// Whether `mine` may start on its `nth` device. `least` is what it needs when no other test is
// there: its share without the margin.
//
// Earlier waiters count as if they held their shares, so a small test overtakes a large one only
// where both fit. A claim is granted on all its devices at once or on none, and the queue has one
// order, so waits cannot form a cycle.
Verdict judge_claim(const Claim& mine, size_t nth, Mib least, const std::vector<Claim>& others,
                    const Room& room);

// The claims that `mine` has to respect on that device.
std::vector<Claim> claims_ahead(const Claim& mine, size_t nth, const std::vector<Claim>& others);

}  // namespace gpuguard
