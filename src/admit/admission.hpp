// Lets one test onto its GPUs: claims its size before it starts, and answers its counter while it
// runs, growing the claim or holding the request back. Nothing here waits.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "admit/claimant.hpp"
#include "admit/free_memory.hpp"
#include "admit/usage.hpp"

namespace gpuguard {

// Sizes are for one device, contexts included; 0 means that there is none.
struct Terms {
  Claim claim;              // who it is, with no parts
  std::vector<Wish> start;  // what it claims before it starts
  Positions visible;
  bool is_alone_at_first_use = false;  // on all of `visible`
  bool may_start_empty = false;        // rather than wait for outsiders, as its size is an estimate
  bool is_guess = false;               // it may need no GPU, so in the end it gets its try
  bool keeps_size = false;             // also while none of its processes is on the GPU
  bool is_sampled_at_exit = false;
  bool is_wait_charged = false;  // to its time limit

  int ranks = 1;     // on one device
  Mib expected = 0;  // its size
  Mib known = 0;     // what it has been seen to take
  Mib limit = 0;     // past which it is refused
  Mib shown_total = 0;
  double wait_limit = 0;
};

// The driver's "out of memory" to one of the test's calls.
struct Shortage {
  Position position = 0;
  Mib size = 0;                  // 0 if the call was no allocation
  bool is_due_to_tests = false;  // other tests held memory, and it might have fitted without them
};

class Admission {
 public:
  // Told while the process that asked stands still.
  struct Events {
    std::function<void(const Shortage&)> on_shortage = [](const Shortage&) {};
    std::function<void()> on_growth = [] {};
    std::function<void()> on_leaving = [] {};
  };

  // The test's processes are those that descend from `terms.claim.pid`.
  Admission(const Machine& machine, const CounterLink& counter, Terms terms, Events events);

  // The devices that it has been given, once it may start.
  std::optional<Positions> try_to_start();
  // Answers the requests that can be answered now.
  void serve();
  // Looks at what the test holds, and tells the ledger.
  void sample();
  // Refuses what is being held back, so that a test that has been told to end can do so.
  void turn_down_requests();
  // Whether it is the one to end a deadlock that runs through other hosts, which no ledger shows.
  void set_giving_way(bool gives_way) { gives_way_ = gives_way; }
  // Ends the claim, or leaves it to the processes that outlive the test.
  void release(const std::vector<int>& survivors);

  bool is_waiting() const { return waiting_since_.has_value(); }
  double pause() const { return claimant_.pause(); }
  const std::string& wait_reason() { return claimant_.claim().reason; }
  double waited() const;  // seconds, in all
  bool has_waited_too_long() const {
    return is_waiting() && is_behind_others_ && waited_for_others_ >= terms_.wait_limit;
  }
  // It is in a deadlock that only its end can break.
  bool must_stop() const { return must_stop_; }
  // It got the driver's refusal for want of a test that could be stopped.
  bool was_let_fail() const { return was_let_fail_; }
  // Also of a test that was never seen on the GPU.
  bool may_have_had_company() const {
    return may_have_had_company_ || claimant_.may_have_missed_company();
  }
  bool has_read_memory() const { return has_read_memory_; }
  bool has_outgrown() const { return has_outgrown_; }
  // The most that `terms.limit` turned down.
  Mib over_limit() const { return over_limit_; }
  Mib context() const;
  double sampled_at() const { return sampled_at_; }

  Claimant& claimant() { return claimant_; }
  const Usage& usage() const { return usage_; }

 private:
  using Process = CounterBlock::Process;

  Reply ask(const std::vector<Wish>& wishes);
  void end_wait();
  void note_neighbours();
  void note_use();
  void sample_own_use();
  // What it holds beside its allocations, cautiously.
  Mib overhead(Position position) const;
  // With `requests` granted: cautiously, and at the least.
  Mib need(Position position, const std::vector<Process*>& requests = {}) const;
  Mib least(Position position, const Process* request = nullptr) const;
  void set_allowances();
  void shrink(Mib floor = 0);
  void learn_context();
  void let_through(Process& process);
  bool answer_at_once(Process& process);
  void answer_free_memory(Process& process);
  bool is_refusal_final(Process& process);
  std::vector<Wish> wishes_for(const std::vector<Process*>& requests) const;
  void grow(std::vector<Process*> requests);

  const Machine& machine_;
  const CounterLink& counter_;
  Terms terms_;
  Events events_;
  Claimant claimant_;
  FreeMemory free_memory_;
  Usage usage_;

  std::optional<double> waiting_since_;
  double asked_at_ = 0;
  double sampled_at_ = 0;
  double waited_ = 0;
  double waited_for_others_ = 0;
  double waited_for_rivals_ = 0;
  bool is_behind_others_ = false;
  double waited_for_outsiders_ = 0;
  std::optional<double> victim_since_;
  std::vector<Process*> held_back_;
  double doubtful_until_ = 0;
  Mib first_context_ = 0;
  bool has_seen_context_ = false;
  bool gives_way_ = false;
  bool must_stop_ = false;
  bool was_let_fail_ = false;
  bool has_outgrown_ = false;
  bool has_read_memory_ = false;
  bool is_tight_ = false;
  bool may_have_had_company_ = false;
  Mib over_limit_ = 0;
  Mib untold_ = 0;  // change in its use that the ledger has not heard of
};

}  // namespace gpuguard
