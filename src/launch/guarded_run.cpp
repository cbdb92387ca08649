#include "launch/guarded_run.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cmath>

#include "launch/supervisor.hpp"
#include "measure/counting.hpp"
#include "measure/meter.hpp"
#include "measure/outcome.hpp"
#include "measure/store.hpp"
#include "mps/client.hpp"
#include "reserve/reservation.hpp"
#include "run/command_line.hpp"
#include "run/summary.hpp"

namespace gpuguard {
namespace {

class GuardedRun {
 public:
  GuardedRun(const Ticket& ticket, const Run& run)
      : ticket_(ticket), run_(run), reservation_(ticket, run, gauge_) {
    for (const std::int64_t position : ticket.devices) devices_.push_back(run.devices.at(position));
  }

  [[noreturn]] void operator()(const Strings& command) {
    const MpsClient mps(run_, ticket_, command);
    if (!ticket_.watch_only) wait_for_room();
    if (ticket_.bind) bind(mps);
    const Counting counting(run_, command);
    Tally* tally = counting.tally();
    if (tally) {
      const bool enforce = run_.settings.is_on("ENFORCE", false);
      tally->limit = enforce ? tolerated(ticket_.declared) * ticket_.spread << 20 : 0;
      tally->must_wait = ticket_.watch_only;
      tally->wants_samples = !ticket_.is_measured || ticket_.watch_only || tally->limit > 0;
    }
    const bool is_alone = ticket_.alone && !ticket_.watch_only;
    Meter meter(devices_, ticket_.spread, is_alone, context_cost(devices_[0], run_.settings),
                gauge_, tally);

    run_.note(event("start")
                  .set_list("devices", ticket_.devices)
                  .set_list("shares", ticket_.shares)
                  .set("alone", is_alone)
                  .set_seconds("waited", waited_));
    const double start = monotonic_seconds();
    const int status = supervise(command, meter, tally, mps);
    const bool passed = succeeded(status);
    // A test that passes may mean to leave a server behind; one that fails leaves only strays.
    if (!passed && !(ticket_.passes_by_output && WIFEXITED(status))) end_processes(mps);
    reservation_.release();
    run_.note(event("end")
                  .set("status", status)
                  .set("succeeded", passed)
                  .set("peak", meter.peak())
                  .set_seconds("seconds", monotonic_seconds() - start)
                  .set_list("processes", meter.processes())
                  .set_list("faults", mps.faults()));

    // Ranks on other hosts cannot be seen from here.
    if (meter.saw() && (meter.peak() > 0 || !may_leave_host(command))) {
      const std::string excess = record_measurement(ticket_, run_, meter, tally, passed);
      if (!excess.empty() && run_.settings.is_strict("gpu-over-budget") && !WIFSIGNALED(status)) {
        fail_test("gpu-over-budget: the test " + excess +
                  ". GPUGUARD_STRICT makes this a failure.");
      }
    }
    end_like(status);
  }

 private:
  Record event(const char* kind) const {
    return Record().set("event", kind).set("test", ticket_.test).set("pid", getpid());
  }

  void wait_for_room() {
    waited_ = reservation_.acquire();
    // A wait too short to matter is not worth a line in the test's output.
    const bool matters = waited_ > std::min(ticket_.timeout / 50, 1.0);
    if (ticket_.restart == Ticket::Restart::always ||
        (ticket_.restart == Ticket::Restart::after_waiting && matters)) {
      write_all(STDOUT_FILENO, restart_marker + fixed(waited_, 1) +
                                   " s for GPU memory; the time limit starts now\n");
      clock_start_ = monotonic_seconds();
    } else if (ticket_.timeout > 0 && matters) {
      run_.note(notice("gpu-busy", ticket_.test,
                       "waiting for GPU memory took " + fixed(waited_, 1) + " s of its " +
                           fixed(ticket_.timeout, 1) + " s time limit"));
    }
  }

  void bind(const MpsClient& mps) const {
    Strings tokens;
    for (const Device& device : devices_)
      tokens.push_back(mps.is_active() ? device.id : device.token);
    set_environment("CUDA_VISIBLE_DEVICES", join(tokens, ","));
  }

  static void end_processes(const MpsClient& mps) {
    if (!Supervisor::has_survivors()) return;
    mps.end_contexts();
    Supervisor::end_survivors();
  }

  // CTest ends a test that is out of time with SIGKILL, so MPS clients are ended just before.
  double deadline(const MpsClient& mps) const {
    if (ticket_.timeout <= 0 || !mps.is_active()) return HUGE_VAL;
    return clock_start_ + ticket_.timeout - std::clamp(ticket_.timeout / 20, 0.2, 5.0);
  }

  // The verdict must still be CTest's "Timeout", so the launcher stays until CTest kills it.
  [[noreturn]] void run_out_of_time(const MpsClient& mps) {
    end_processes(mps);
    reservation_.release();
    sleep_seconds(15);
    fail_test("the test ran out of time");
  }

  // NVML queries compete with the making of contexts, so ask often only while they are the sole
  // source of a first measurement. A process can reach the driver without meeting the counter.
  double sampling_interval(const Tally* tally) const {
    if (devices_[0].source == Source::described) return 1;
    if (tally && tally->used > 0) return 0.5;
    return ticket_.is_measured ? 0.2 : 0.02;
  }

  int supervise(const Strings& command, Meter& meter, Tally* tally, const MpsClient& mps) {
    Supervisor supervisor(command, [&] { reservation_.hand_down(); });
    while (true) {
      const double pause =
          std::clamp(deadline(mps) - monotonic_seconds(), 0.0, sampling_interval(tally));
      if (const auto status = supervisor.wait(pause, [&] { mps.end_contexts(); })) return *status;
      if (monotonic_seconds() >= deadline(mps)) run_out_of_time(mps);
      if (tally && tally->must_wait && tally->used > 0) {
        reservation_.acquire();
        tally->must_wait = false;
      }
      meter.sample();
      reservation_.publish(meter.now());
    }
  }

  bool succeeded(int status) const {
    return WIFEXITED(status) && (WEXITSTATUS(status) != 0) == ticket_.will_fail;
  }

  const Ticket& ticket_;
  const Run& run_;
  std::vector<Device> devices_;
  Gauge gauge_;
  Reservation reservation_;
  double waited_ = 0;
  double clock_start_ = monotonic_seconds();  // of CTest's time limit
};

}  // namespace

void run_on_devices(const Strings& command, const Ticket& ticket, const Run& run) {
  GuardedRun(ticket, run)(command);
}

}  // namespace gpuguard
