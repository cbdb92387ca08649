// One attempt's use of its GPUs: its claim, its counter, its place under MPS, and what they show.
#pragma once

#include <optional>

#include "admit/admission.hpp"
#include "diagnose/clues.hpp"
#include "exec/card_history.hpp"
#include "exec/consumption.hpp"
#include "exec/mps_client.hpp"
#include "exec/outcome.hpp"
#include "schedule/demand.hpp"

namespace gpuguard {

// For the part of a test that a batch system starts on this host, out of its launcher's sight.
struct Outpost {
  int ancestor = 0;                     // of its processes
  std::optional<Measurement> measured;  // as it applies to them
  bool may_wait_alone = true;           // for the whole card, once it has started
  // There is something to tell, and a process stands still that may be about to end.
  std::function<void()> on_news;
};

// Whether the output tells of GPU memory running out.
bool tells_of_shortage(const Clues& clues, const Job& job, bool has_used_gpu);

class GpuUse {
 public:
  // From here on, the environment is the one that the command will inherit.
  GpuUse(const Job& job, const Command& command, const Run& run, GpuMonitor& monitor,
         const Conditions& conditions, const Outpost* outpost = nullptr);

  // Once there is room, names its devices in the environment and returns true.
  bool try_to_start();
  // Answers the counter, and takes a sample if one is due.
  void attend();
  // Seconds after which attend() should be called in any case.
  double patience() const {
    return admission_.is_waiting() ? admission_.pause()
                                   : std::min(Claimant::tick, sample_at_ - monotonic_seconds());
  }

  Admission& admission() { return admission_; }
  const Positions& devices() const { return given_; }
  std::int64_t finished_calls() const;
  // The journal's fields for its claim, and for its end.
  void describe_claim(Record& event);
  void describe_end(Record& event) const;

  // While it runs; when it has ended; and when its time is up as it is making progress.
  std::optional<Evidence> evidence() const;
  std::optional<Evidence> evidence_at_end(bool has_passed, const Clues& clues);
  std::optional<Evidence> evidence_of_slowing() const;
  // When it is about to be ended as hung or out of time. This may take seconds.
  std::optional<Evidence> evidence_of_stalling() const;
  // The part of evidence_at_end that needs neither MPS nor a fresh sample.
  std::optional<Evidence> evidence_of_sharing(bool has_passed, bool has_printed_shortage);

  // For explaining a failure.
  void describe(Circumstances& circumstances);
  Strings describe_cards();
  std::optional<Explanation> mps_victim() const;
  Strings programs() const { return admission_.usage().programs(); }

  // For its turn to start CUDA. That is besides what it has waited for memory.
  double seconds_queued() const { return counter_.seconds_queued(); }
  std::optional<Mib> peak() const;
  bool has_used_gpu() const { return peak() > 0 || !admission_.usage().processes().empty(); }
  // Whether the counter may have missed some of its use.
  bool is_unseen() const;
  // Nothing if the test could not be seen.
  std::optional<Consumption> consumption() const;
  // To be called before the test's processes get a signal that may end them.
  void end_contexts(bool is_to_be_killed) const;
  // With `was_killed`, it first waits for the driver to take back what the test's processes held.
  void release(bool was_killed, const std::vector<int>& survivors);

 private:
  Recourse recourse() const;
  std::vector<Demand> find_demands() const;
  Terms find_terms();
  void note_shortage(const Shortage& shortage);
  void note_growth();
  void note_shrinking();
  void describe_sizes(Record& event);
  Position fullest() const;
  Mib peak_on(Position position) const;
  Mib proven_peak() const;
  bool has_had_company() const;
  bool was_moved() const;
  void enter_mps();
  void note_mps();
  bool may_be_mps_client() const;
  bool is_mps_culprit() const;
  std::optional<Evidence> evidence_of_mps() const;
  std::optional<Evidence> evidence_of_mps_at_end(const Clues& clues) const;

  const Job& job_;
  const Command& command_;
  const Run& run_;
  Conditions conditions_;
  const Outpost* outpost_;
  Machine machine_;
  CounterLink counter_;
  std::optional<Measurement> measured_;
  std::vector<Demand> demands_;
  int clients_;
  MpsClient mps_;
  std::string why_alone_;
  Admission admission_;
  CardHistory history_;

  Positions given_;
  Positions order_;  // of the devices as it sees them
  double started_at_ = 0;
  double sample_at_ = 0;
  std::vector<std::int64_t> mps_faults_;
  bool is_mps_lost_ = false;
  bool has_begun_cuda_ = false;
  std::vector<int> starters_;
  double starters_slept_ = 0;  // seconds, while they have been the same
  double starters_noted_at_ = 0;
  std::optional<Shortage> shortage_;
  bool was_starved_by_tests_ = false;
  double noted_wait_ = 0;
  Mib noted_total_ = 0;
};

}  // namespace gpuguard
