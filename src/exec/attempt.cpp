#include "exec/attempt.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "diagnose/scanner.hpp"
#include "exec/attempt_journal.hpp"
#include "exec/child.hpp"
#include "exec/failure.hpp"
#include "exec/gpu_host.hpp"
#include "exec/journal.hpp"
#include "exec/left_files.hpp"
#include "exec/mpi.hpp"
#include "exec/slurm/step.hpp"
#include "util/processes.hpp"
#include "util/ranges.hpp"

namespace gpuguard {
namespace {

using Ending = Outcome::Ending;

constexpr size_t output_kept = 2048;
// Most tests pass, and the start of the scanner would cost more than reading so little.
constexpr size_t output_left_unread = 65536;
// A waiter sleeps no longer than this, to learn whether its caller is still there.
constexpr double longest_sleep = 1;

std::unique_ptr<Hosts> hosts_for(const Assignment& assignment, GpuMonitor& monitor,
                                 const Conditions& conditions) {
  const auto& [job, command, wrapper, run, observer] = assignment;
  if (job.step) return std::make_unique<Step>(job, command, run, conditions);
  if (job.placement.visible.empty()) return std::make_unique<Hosts>();
  return std::make_unique<GpuHost>(job, command, run, monitor, conditions);
}

bool tells_of_shortage(const Clues& clues) {
  return clues.has(Clue::gpu_memory) || clues.mentions_full_gpu || clues.has(Clue::some_memory);
}

// A shell that has run the program gives 128 and the signal.
bool is_crash(int status) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
         signal == SIGABRT;
}

class Attempt {
 public:
  Attempt(const Assignment& assignment, GpuMonitor& monitor, const Conditions& conditions)
      : assignment_(assignment),
        job_(assignment.job),
        run_(assignment.run),
        observer_(assignment.observer),
        conditions_(conditions),
        limit_(job_.limits.seconds),
        relay_(job_, run_.directory, observer_, [this](std::string_view output) { hear(output); }),
        journal_(job_, run_) {
    observer_.begin();
    set_environment(words(run_.defaults, "\n"), false);
    prepare_mpi_launcher(assignment.command, run_);
    hosts_ = hosts_for(assignment, monitor, conditions);
  }

  Outcome operator()() {
    if (start()) {
      while (!check_for_end())
        watch_for(std::min(time_left(), watchdog_->next_check() - monotonic_seconds()));
      finish();
    } else {
      hosts_->prepare_for_kill();
      hosts_->release(false, {});
    }
    return std::move(outcome_);
  }

 private:
  void hear(std::string_view output) {
    unread_ += output;
    if (unread_.size() > output_left_unread) scanner_.feed(std::exchange(unread_, {}));
    output_size_ += static_cast<std::int64_t>(output.size());
    tail_ += output.substr(output.size() - std::min(output.size(), output_kept));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), output_kept));
  }

  std::vector<Disturbance> disturbances() const {
    std::vector<Disturbance> all;
    for (const HostReport& report : hosts_->reports())
      all.insert(all.end(), report.disturbances.begin(), report.disturbances.end());
    return all;
  }

  // ---- Waiting ----

  bool is_refused() const { return outcome_.ending == Ending::refused; }

  void refuse(Refusal refusal) {
    outcome_.ending = Ending::refused;
    outcome_.refusal = std::move(refusal);
    journal_.follow_wait("");
  }

  void refuse_if_abandoned() {
    if (observer_.is_abandoned()) refuse({"gpu-busy", "its run ended while it waited"});
  }

  void note_wait(double seconds, const std::string& reason, bool has_given_up) {
    ++pauses_;
    observer_.hear_of_wait(seconds, reason);
    refuse_if_abandoned();
    if (!has_given_up) return;
    refuse({"gpu-busy", std::string(watchdog_ ? "the test was ended" : "the test never started") +
                            ": after " + fixed(seconds, 1) + " s of waiting, " + reason});
  }

  void follow_wait() {
    const HostReport* waiter = nullptr;
    for (const HostReport& report : hosts_->reports()) {
      if (report.wait != HostReport::Wait::none && (!waiter || report.has_given_up))
        waiter = &report;
    }
    is_waiting_ = waiter != nullptr;
    const std::string reason = waiter ? waiter->where() + waiter->wait_reason : "";
    const double seconds = journal_.follow_wait(reason);
    if (waiter) note_wait(seconds, reason, waiter->has_given_up);
  }

  // False if the test is refused before its clock starts.
  bool start() {
    while (!hosts_->try_to_admit()) {
      follow_wait();
      if (is_refused()) return false;
      await_gate(std::min(hosts_->patience(), longest_sleep));
    }
    refuse_if_abandoned();
    if (is_refused()) return false;
    left_files_.follow(true, LeftFiles::now());
    Strings words = hosts_->command_for(assignment_.command);
    words.insert(words.begin(), assignment_.wrapper.begin(), assignment_.wrapper.end());
    child_ = std::make_unique<Child>(words, relay_);

    const double launched_at = monotonic_seconds();
    double waited = 0;
    while (!child_->status() && hosts_->is_starting() && !is_refused()) {
      watch_for(std::clamp(waited / 10, 0.01, 0.1));
      waited = monotonic_seconds() - launched_at;
      note_wait(waited, "its job step waits for Slurm, or for memory on its nodes",
                job_.limits.is_clock_foreign && waited > job_.limits.wait);
    }
    if (const std::optional<Refusal> refusal = hosts_->refusal()) refuse(*refusal);
    if (is_refused()) return false;
    journal_.note_start(hosts_->reports(), waited);
    start_clock();
    return true;
  }

  // ---- Running ----

  void start_clock() {
    is_waiting_ = false;
    limit_from_ = own_time();
    const double patience = run_.settings.ignores("test-hung") ? 0 : run_.settings.hang_timeout();
    const auto pause = [&](double seconds) {
      for (const double end = monotonic_seconds() + seconds; monotonic_seconds() < end;)
        watch_for(end - monotonic_seconds());
    };
    watchdog_ = std::make_unique<Watchdog>(limit_, patience, run_.search_path, pause, hosts_.get());
  }

  double own_time() const { return monotonic_seconds() - hosts_->uncharged(); }
  double time_left() const { return limit_ > 0 ? limit_from_ + limit_ - own_time() : HUGE_VAL; }

  void watch_for(double seconds) {
    // While it waits, neither its limit nor a hang comes any nearer.
    if (is_waiting_ && watchdog_ && outcome_.ending == Ending::by_itself && time_left() > 0)
      seconds = longest_sleep;
    child_->wait(std::min({seconds, hosts_->patience(), 3600.0}),
                 [&](bool has_arrived) { hosts_->note_interrupt(!has_arrived); });
    if (!child_->status() || relay_.is_open() || is_waiting_) {
      const LeftFiles::Time since = LeftFiles::now();
      hosts_->attend();
      journal_.follow_claim(hosts_->reports());
      follow_wait();
      left_files_.follow(!is_waiting_, since);
    }
    if (const auto limit = observer_.take_new_limit()) {
      limit_ = *limit;
      limit_from_ = own_time();
    }
    if (!watchdog_) return;
    std::int64_t progress = output_size_;
    for (const HostReport& report : hosts_->reports()) progress += report.progress;
    watchdog_->note_pauses(child_->resumptions() + pauses_);
    watchdog_->note_progress(progress);
  }

  bool has_failed(int status) const {
    return observer_.verdict(status) == Verdict::failed &&
           !(relay_.is_open() && observer_.may_yet_pass(status));
  }

  // What a fixture's set-up leaves is for its clean-up to end. Another test that passes may mean to
  // leave a server too, but not a rank whose MPI launcher has gone. One that fails leaves only
  // strays.
  bool has_strays(int status) const {
    if (job_.placement.visible.empty() || job_.may_leave_processes() || !Child::has_survivors())
      return false;
    if (has_failed(status)) return true;
    const std::vector<int> survivors = children_of(getpid());
    return has_any(survivors, mpi_rank_of);
  }

  // A test has ended when its output has: a verdict rests on that too, and a limit still applies.
  // Where no limit would end the wait, strays get only a moment, for the like of a `tee` to finish.
  bool has_ended() {
    const std::optional<int> status = child_->status();
    if (!status) return false;
    if (!relay_.is_open() || job_.is_interactive || child_->was_interrupted()) return true;
    if (!exited_at_) exited_at_ = monotonic_seconds();
    const bool has_limit = limit_ > 0 || job_.limits.is_clock_foreign;
    const double patience = has_limit ? run_.settings.hang_timeout() : 1;
    return patience > 0 && monotonic_seconds() > *exited_at_ + patience && has_strays(*status);
  }

  bool check_for_end() {
    if (is_refused() || has_ended()) return true;
    const std::vector<Disturbance> so_far = disturbances();
    if (has_any(so_far, is_broken_by)) {
      outcome_.ending = Ending::broken;
      return true;
    }
    if (time_left() <= 0) {
      outcome_.ending = Ending::out_of_time;
      outcome_.time_limit = limit_;
      if (!run_.settings.ignores("test-hung")) hang_ = watchdog_->examine_at_limit(limit_);
      return true;
    }
    // When one rank has been refused its memory, the rest may wait for it for ever.
    if (job_.may_rerun && has_any(so_far, is_spoilt_by))
      watchdog_->limit_patience(run_.settings.probe_timeout());
    if (is_waiting_) return false;
    if (auto hang = watchdog_->check(); hang && !child_->status()) {
      outcome_.ending = Ending::hung;
      hang_ = std::move(hang);
    }
    return hang_.has_value();
  }

  // ---- Ending ----

  void end_command() {
    if (outcome_.ending == Ending::out_of_time && job_.limits.signal != 0) {
      child_->send(job_.limits.signal);
      const double end = monotonic_seconds() + job_.limits.grace;
      while (!child_->status() && monotonic_seconds() < end) watch_for(end - monotonic_seconds());
    }
    hosts_->prepare_for_kill();
    const Strings segments = assignment_.command.uses_mpi() ? ranks_shared_memory() : Strings();
    job_.leaves_servers ? child_->end_family() : Child::end_survivors();
    for (const std::string& segment : segments) unlink(segment.c_str());
    relay_.pump();
  }

  std::optional<Voidness> find_voidness(const Clues& clues) const {
    if (is_refused() || child_->was_interrupted()) return std::nullopt;
    AttemptEnd end;
    if (outcome_.ending != Ending::by_itself) end.kind = AttemptEnd::Kind::out_of_time;
    if (outcome_.verdict == Verdict::passed)
      end.kind = outcome_.status == 0 ? AttemptEnd::Kind::passed_with_0
                                      : AttemptEnd::Kind::passed_otherwise;
    end.has_crashed = is_crash(outcome_.status);
    end.has_printed_shortage = tells_of_shortage(clues);
    end.has_printed_gpu_shortage = clues.has(Clue::gpu_memory);
    end.has_left_files = end.kind == AttemptEnd::Kind::other &&
                         is_among(Disturbance::held, disturbances()) &&
                         left_files_.are_there_any(run_.owner);
    std::optional<Voidness> voidness = judge_attempt(disturbances(), end);
    if (!voidness) return std::nullopt;
    const bool has_waited =
        voidness->cause == Disturbance::held || voidness->cause == Disturbance::cut_short;
    if (!job_.may_rerun && !(has_waited && conditions_.may_repeat_after_wait()))
      return std::nullopt;
    for (const HostReport& report : hosts_->reports()) {
      const std::optional<Voidness> here = judge_attempt(report.disturbances, end);
      if (here && here->cause == voidness->cause) voidness->reason = report.where() + here->reason;
    }
    return voidness;
  }

  // A command that did not exit has failed in its own way.
  void fail_if_strict(const std::string& id, const std::string& reason) {
    if (run_.settings.is_strict(id) && WIFEXITED(outcome_.status) && !outcome_.strict_failure)
      outcome_.strict_failure = Refusal{id, reason};
  }

  void finish() {
    relay_.read_back();
    if (is_among(Disturbance::unsound, disturbances())) outcome_.ending = Ending::broken;
    const bool has_exited = outcome_.ending == Ending::by_itself;
    outcome_.status = has_exited ? child_->status().value_or(0) : SIGKILL;
    outcome_.verdict = has_exited ? observer_.verdict(outcome_.status) : Verdict::failed;
    const bool is_failure = !has_exited || has_failed(outcome_.status);
    hosts_->conclude(outcome_.status != 0 || outcome_.verdict != Verdict::passed,
                     !has_exited && !is_refused());

    if (outcome_.verdict != Verdict::passed || is_among(Disturbance::unlogged, disturbances()))
      scanner_.feed(unread_);
    const Clues& clues = scanner_.finish();
    outcome_.voidness = find_voidness(clues);
    if (is_failure && !outcome_.voidness && !is_refused() && !child_->was_interrupted())
      explain_failure(assignment_, *hosts_, conditions_, clues, hang_, outcome_);

    const bool must_end =
        !has_exited || has_strays(outcome_.status) || (outcome_.voidness && Child::has_survivors());
    if (must_end) end_command();
    std::vector<Consumption> taken;
    for (const HostReport& report : hosts_->reports()) {
      outcome_.peak = std::max(outcome_.peak, report.details.peak);
      if (report.details.consumption) taken.push_back(*report.details.consumption);
    }
    const std::string excess = record_consumption(
        taken, outcome_.voidness ? std::nullopt : std::optional(outcome_.verdict), job_, run_);
    if (!excess.empty()) fail_if_strict("gpu-over-budget", "the test " + excess);
    // A test that passes by its status being an error may well have meant to fail a launch.
    const bool is_plain_pass =
        outcome_.verdict == Verdict::passed && observer_.verdict(0) == Verdict::passed;
    if (!outcome_.voidness && is_plain_pass) {
      for (const Notice& notice : what_passing_hid(assignment_, hosts_->reports())) {
        note(run_, notice);
        fail_if_strict(notice.id, "the test " + notice.message);
      }
    }
    if (conditions_.is_rerun()) fail_if_strict("gpu-rerun", "the test " + conditions_.reason);
    if (const std::optional<Notice>& notice = strict_notice())
      fail_if_strict(notice->id, notice->message);
    journal_.note_end(hosts_->reports(), outcome_, tail_);
    hosts_->release(must_end,
                    Child::has_survivors() ? descendants_of(getpid()) : std::vector<int>());
    outcome_.output = relay_.release();
    outcome_.ends_in_line = !tail_.empty() && tail_.back() != '\n';
  }

  const EnvironmentScope environment_;
  const Assignment& assignment_;
  const Job& job_;
  const Run& run_;
  Observer& observer_;
  const Conditions& conditions_;
  double limit_;
  Relay relay_;
  AttemptJournal journal_;
  std::unique_ptr<Hosts> hosts_;
  std::unique_ptr<Child> child_;
  std::unique_ptr<Watchdog> watchdog_;
  Scanner scanner_;

  double limit_from_ = 0;
  bool is_waiting_ = false;
  std::int64_t pauses_ = 0;
  std::optional<double> exited_at_;
  LeftFiles left_files_;
  std::int64_t output_size_ = 0;
  std::string unread_;
  std::string tail_;
  std::optional<Hang> hang_;
  Outcome outcome_;
};

}  // namespace

Outcome run_attempt(const Assignment& assignment, GpuMonitor& monitor,
                    const Conditions& conditions) {
  return Attempt(assignment, monitor, conditions)();
}

}  // namespace gpuguard
