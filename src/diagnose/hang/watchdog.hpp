// Decides when a test has hung or is about to time out, and takes down where it stood.
#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "diagnose/hang/survey.hpp"
#include "exec/run.hpp"
#include "util/system.hpp"

namespace gpuguard {

struct Hang {
  enum class Kind { slow, busy, stuck };

  Kind kind = Kind::stuck;
  double limit = 0;               // CTest's, if that is what ends the test; otherwise 0
  double silence = 0;             // seconds since its last progress
  bool has_unseen_ranks = false;  // a batch system started them
  bool saw_no_rank = false;       // its MPI launcher is running, and no rank has been seen
  std::vector<Activity> processes;
};

class Watchdog {
 public:
  // `limit` is CTest's, running from `start`, or 0. The test is ended `margin` before it.
  // `pause` lets time pass while the test's output keeps flowing.
  Watchdog(const Run& run, double start, double limit, double margin,
           std::function<void(double)> pause);

  // `count` is any figure that changes with the test's output and finished GPU calls.
  void note_progress(std::int64_t count);
  // When check() next has work, on the monotonic clock.
  double next_check() const;
  double time_left() const { return end_at_ - monotonic_seconds(); }
  // A hang means that the test is to be ended now.
  std::optional<Hang> check();
  void stop();

 private:
  void note_writes();
  Hang examine();
  // Progress within the last `recent` seconds makes it slow.
  void classify(Hang& hang, double recent) const;
  // While the test `may_pass`, a process that would notice a stop is left out.
  static void read_stacks(Hang& hang, double deadline, bool may_pass);
  void ask_debugger(Hang& hang, bool may_pass) const;
  std::optional<Hang> check_time_limit();
  std::optional<Hang> check_progress();

  const Run& run_;
  double limit_;
  double margin_;
  double patience_;  // GPUGUARD_HANG_TIMEOUT, or 0
  double end_at_ = HUGE_VAL;
  double examine_at_ = HUGE_VAL;
  double poll_at_ = HUGE_VAL;
  double excused_until_ = 0;
  std::function<void(double)> pause_;
  std::int64_t count_ = 0;
  std::int64_t written_ = 0;
  double progress_at_ = monotonic_seconds();
  bool saw_rank_ = false;
  std::optional<Hang> examined_;
};

}  // namespace gpuguard
