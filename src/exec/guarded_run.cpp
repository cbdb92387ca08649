#include "exec/guarded_run.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "ctest/notices.hpp"
#include "exec/epilogue.hpp"
#include "exec/slurm/step.hpp"
#include "exec/supervisor.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

constexpr int killed_status = SIGKILL;

class GuardedRun {
 public:
  GuardedRun(const Strings& command, const Ticket& ticket, const Run& run, double started)
      : command_(command),
        ticket_(ticket),
        run_(run),
        started_(started),
        gpu_(ticket.devices.empty() ? nullptr : std::make_unique<GpuShare>(ticket, run, command)),
        step_(ticket.step.empty() ? nullptr : std::make_unique<Step>(ticket, run)),
        epilogue_(ticket, run, command, gpu_.get()) {}

  [[noreturn]] void operator()() {
    if (step_) {
      check_refusal();
      start_command(step_->command_for(command_));
      begin(await_step());
    } else {
      begin(gpu_ ? gpu_->waited() : 0);
      start_command(command_);
    }
    while (!status_) {
      watch_for(std::min(watchdog_->next_check() - monotonic_seconds(), 3600.0));
      if (hang_ || (status_ && !ticket_.gets_timeout_signal)) continue;
      std::optional<Hang> hang = watchdog_->check();
      if (!hang || (status_ && !ticket_.gets_timeout_signal)) continue;
      hang_ = std::move(hang);
      watchdog_->stop();
      if (hang_->limit == 0 || !ticket_.gets_timeout_signal) end_hung_test();
      epilogue_.explain(killed_status, hang_);
    }
    finish(*status_);
  }

 private:
  Record event(const char* kind) const {
    return Record().set("event", kind).set("test", ticket_.test).set("pid", getpid());
  }

  void start_command(const Strings& command) {
    const auto prepare = [&] {
      if (gpu_) gpu_->hand_down();
    };
    supervisor_ = std::make_unique<Supervisor>(command, prepare, [&](std::string_view output) {
      epilogue_.hear(output);
      output_size_ += static_cast<std::int64_t>(output.size());
    });
  }

  void check_refusal() const {
    const auto refusal = step_->refusal();
    if (!refusal) return;
    Step::cancel();
    step_->finish(false);
    refuse(ticket_, run_, refusal->text("id"), refusal->text("reason"));
  }

  // Returns the seconds until the step's nodes had room.
  double await_step() {
    const auto waited = [&] { return monotonic_seconds() - started_; };
    while (!status_ && step_->is_waiting()) {
      watch_for(std::clamp(waited() / 10, 0.01, 0.1));
      if (ticket_.timeout > 0 && waited() > ticket_.wait_limit)
        step_->give_up("the test never started: it waited " + fixed(waited(), 1) +
                       " s for Slurm, or for memory on its nodes");
    }
    check_refusal();
    return waited();
  }

  void begin(double waited) {
    const double clock_start = account_for_wait(ticket_, run_, started_, waited);
    Record entry = event("start").set("ranks", ticket_.ranks).set("declared", ticket_.declared);
    entry.set_list("devices", ticket_.devices).set_list("shares", ticket_.shares);
    entry.set("alone", gpu_ && gpu_->is_alone()).set("unknown", ticket_.is_unknown);
    run_.note(entry.set_seconds("waited", waited));
    start_ = sampled_at_ = monotonic_seconds();
    watchdog_ = std::make_unique<Watchdog>(run_, clock_start, time_limit(), margin(),
                                           [&](double seconds) { watch_for(seconds); });
  }

  // MPS clients and job steps must be ended in their own way, before CTest kills them.
  bool needs_ending() const { return step_ || (gpu_ && gpu_->mps().is_active()); }

  double time_limit() const {
    return run_.settings.ignores("test-hung") && !needs_ending() ? 0 : ticket_.timeout;
  }

  // CTest ends a test that is out of time with SIGKILL, so all must be said and done just before.
  double margin() const {
    if (needs_ending() && !ticket_.gets_timeout_signal)
      return std::clamp(ticket_.timeout / 20, 0.2, 5.0);
    return std::min(std::clamp(ticket_.timeout / 50, 0.2, 1.0), ticket_.timeout / 8);
  }

  void watch_for(double seconds) {
    const double end = monotonic_seconds() + seconds;
    do {
      if (status_) return;
      const double until = gpu_ ? std::min(end, sampled_at_ + gpu_->sampling_interval()) : end;
      status_ = supervisor_->wait(until - monotonic_seconds(), [&] { end_contexts(); });
      const bool is_due = gpu_ && monotonic_seconds() >= sampled_at_ + gpu_->sampling_interval();
      if ((supervisor_->take_sample_request() || is_due) && gpu_ && !status_) {
        gpu_->sample();
        sampled_at_ = monotonic_seconds();
      }
      if (watchdog_)
        watchdog_->note_progress(output_size_ + supervisor_->resumptions() +
                                 (gpu_ ? gpu_->finished_calls() : 0));
    } while (monotonic_seconds() < end);
  }

  void end_contexts() const {
    if (gpu_) gpu_->mps().end_contexts();
  }

  void note_end(int status, const std::string& verdict) const {
    Record entry = event("end").set("status", status).set("verdict", verdict);
    entry.set("succeeded", verdict == "passed")
        .set_seconds("seconds", monotonic_seconds() - start_);
    if (gpu_) {
      entry.set("peak", gpu_->peak()).set_list("processes", gpu_->meter().processes());
      entry.set_list("faults", gpu_->mps().faults());
    }
    if (step_) entry.set("peak", step_->finish(verdict == "passed"));
    if (verdict != "passed" && verdict != "skipped") epilogue_.annotate(entry);
    run_.note(entry);
  }

  [[noreturn]] void end_hung_test() {
    const bool is_timeout = hang_ && hang_->limit > 0;
    epilogue_.explain(killed_status, hang_);
    epilogue_.report_to_dashboard(killed_status);
    note_end(killed_status, is_timeout ? "timeout" : "hung");
    if (step_) Step::cancel();
    end_contexts();
    Supervisor::end_survivors();
    if (gpu_) gpu_->record(false);
    if (gpu_) gpu_->release(true);
    if (!is_timeout) end_like(killed_status);
    // The verdict must still be CTest's "Timeout", so the launcher stays until CTest kills it.
    sleep_seconds(15);
    fail_test("the test ran out of time");
  }

  // A test that passes may mean to leave a server behind; one that fails leaves only strays.
  // A rank whose MPI launcher has gone is a stray in any case. Returns whether there were any.
  bool end_strays(bool has_failed) const {
    if (!Supervisor::has_survivors()) return false;
    const std::vector<int> survivors = descendants_of(getpid());
    const bool has_lost_rank = std::any_of(survivors.begin(), survivors.end(), [](int pid) {
      return parent_of(pid) == getpid() && mpi_rank_of(pid);
    });
    if (!gpu_ || (!has_failed && (!has_lost_rank || ticket_.is_fixture))) return false;
    end_contexts();
    Supervisor::end_survivors();
    return true;
  }

  [[noreturn]] void finish(int status) {
    // CTest also judges by what is printed after the test has ended.
    const bool may_print_more = !hang_ && epilogue_.outcome(status) == Outcome::failed &&
                                !supervisor_->await_output(std::min(watchdog_->time_left(), 1.0));
    const Outcome outcome = hang_ ? Outcome::failed : epilogue_.outcome(status);
    const bool has_failed =
        outcome == Outcome::failed && !(may_print_more && epilogue_.may_yet_pass(status));
    if (has_failed && !hang_ && !supervisor_->was_interrupted())
      epilogue_.explain(status, std::nullopt);
    epilogue_.report_to_dashboard(status);
    const bool had_strays = end_strays(has_failed);
    if (gpu_) gpu_->release(had_strays);

    const std::string excess = gpu_ ? gpu_->record(outcome == Outcome::passed) : "";
    const bool is_refused =
        !excess.empty() && run_.settings.is_strict("gpu-over-budget") && !WIFSIGNALED(status);
    note_end(status, hang_                                      ? "timeout"
                     : outcome == Outcome::failed || is_refused ? "failed"
                     : outcome == Outcome::skipped              ? "skipped"
                                                                : "passed");
    if (is_refused)
      fail_test("gpu-over-budget: the test " + excess + ". GPUGUARD_STRICT makes this a failure.");
    supervisor_->hand_over_output();
    end_like(status);
  }

  const Strings& command_;
  const Ticket& ticket_;
  const Run& run_;
  double started_;    // this process
  double start_ = 0;  // the test, after any wait
  std::unique_ptr<GpuShare> gpu_;
  std::unique_ptr<Step> step_;
  Epilogue epilogue_;
  double sampled_at_ = 0;
  std::int64_t output_size_ = 0;
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<Watchdog> watchdog_;
  std::optional<int> status_;
  std::optional<Hang> hang_;
};

}  // namespace

void run_guarded(const Strings& command, const Ticket& ticket, const Run& run, double started) {
  GuardedRun(command, ticket, run, started)();
}

}  // namespace gpuguard
