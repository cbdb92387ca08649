// One test's claim in the ledger, from its first wish until it has ended. Nothing here waits.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "admit/card_use.hpp"
#include "admit/ledger.hpp"
#include "model/job.hpp"

namespace gpuguard {

// Where a test runs.
struct Machine {
  const std::vector<Device>& devices;
  const Settings& settings;
  GpuMonitor& monitor;
  std::string own_ledger;  // the run's, for when the machine's cannot be used
  int cores = 1;
  int driver = 0;
  std::function<void(const Notice&)> note;
};

// For one device.
struct Wish {
  Positions choices;  // any one of these, the best first
  Mib size = 0;       // all that it is to hold there, as far as the device has that much
  Mib least = 0;      // what it cannot do without
  Mib spare = 0;      // more, if there is room
  Mib contexts = 0;   // the part of `size` that is for them
  bool is_for_allocation = false;
};

struct Reply {
  Decision decision = Decision::grant;
  Positions positions;             // one for each wish
  bool must_give_way = false;      // it is in a deadlock, and is the one to end it
  bool is_behind_own_run = false;  // a test of its own run is in its way
  bool is_behind_rival = false;    // see unseen_rival
  // What passes for outsiders may be a test with an empty claim, or is a server that a test left
  // behind for tests that still run.
  bool is_behind_test = false;
};

class Claimant {
 public:
  Claimant(const Machine& machine, Claim claim);

  // Gets all the wishes, or posts them as what it waits for.
  Reply ask(const std::vector<Wish>& wishes, bool despite_outsiders = false);
  // Whether to ask again.
  bool has_news() const;
  // How long a waiter may sleep between looks for news, in seconds.
  double pause() const;
  void stop_waiting();
  // Whether an unseen_rival of its own run, or of another, keeps it from starting.
  void heed_rivals(bool of_own_run, bool of_others) {
    heeds_own_rivals_ = of_own_run;
    heeds_other_rivals_ = of_others;
  }
  // Holds no more than these, by position.
  void shrink_to(const std::vector<Mib>& sizes);
  // What it has on each device, by position. Returns how far off the figures were that it replaces.
  Mib set_used(const std::vector<Mib>& used);
  // Tells others what it has, and learns what they have.
  void refresh();
  // To be called every `Claimant::tick` seconds.
  void restore();
  static constexpr double tick = 0.05;

  // Changes to it are posted with the next call.
  Claim& claim() { return claim_; }
  Mib held(Position position) const;
  // As of the last call: the other claims, and those that hold some of the device.
  const std::vector<Claim>& others() const { return others_; }
  std::vector<Claim> neighbours(Position position) const;
  // As of the last call: whether another test may be on the device, seen there yet or not.
  bool may_have_company(Position position) const;
  // Whether the ledger changed between two looks, as when a brief test came and went.
  bool may_have_missed_company() const { return has_seen_change_; }
  // Whether the ledger has had no other claim so far, not even an empty one.
  bool has_been_only_claim();
  // What the test could have of the device with no other test there, and what of that it holds.
  // `own` is its own count, for where the driver cannot tell.
  std::pair<Mib, Mib> capacity_and_use(Position position, Mib own);
  // In a container, what has come since the run began may all be tests'. 0 if the last look could
  // tell whose it is.
  Mib possible_capacity(Position position) const;

  Descriptor hand_down() const;
  // Ends the claim; or with `survivors`, leaves it to them.
  void release(const std::vector<int>& survivors = {});

 private:
  struct Look {
    CardUse use;
    double time = 0;
    bool is_exact = false;
  };
  using Readings = std::map<Position, CardReading>;

  // Runs `work` under the ledger's lock, with `others_` and `looks_` fresh, and posts the claim.
  void transact(const Readings& readings, const std::function<void()>& work);
  void fall_back(const std::string& problem);
  Readings read_cards(const std::vector<Wish>& wishes, bool exactly) const;
  void add_unannounced();
  Strings device_ids() const;
  Claim::Part& part(Position position) { return claim_.add_part(machine_.devices[position].id); }
  Room room(Position position, bool despite_outsiders) const;
  Mib load(Position position) const;
  Decision judge(Position position, Mib size, Mib least, bool despite_outsiders) const;
  void wait_for_turn(bool wants_memory, Reply& reply);
  Reply decide(const std::vector<Wish>& wishes, bool despite_outsiders);
  void take(const std::vector<Wish>& wishes, const Positions& positions);
  void find_cause(Position position, Mib least, Decision decision, Reply& reply) const;
  std::string describe_wait(Position position, Mib size) const;

  const Machine& machine_;
  Claim claim_;
  std::unique_ptr<Ledger> ledger_;
  bool is_private_ = false;
  std::vector<Claim> others_;  // without those that were left behind
  std::vector<Claim> left_;
  bool has_seen_change_ = false;
  bool has_met_others_ = false;
  bool heeds_own_rivals_ = true;
  bool heeds_other_rivals_ = true;
  std::map<Position, Look> looks_;
  std::map<Position, Mib> steady_outsiders_;
  std::string stamp_;
  double asked_at_ = 0;
  double rest_ = 0;  // before it asks again
};

}  // namespace gpuguard
