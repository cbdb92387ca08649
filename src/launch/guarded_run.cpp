#include "launch/guarded_run.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "launch/supervisor.hpp"
#include "measure/counting.hpp"
#include "measure/meter.hpp"
#include "measure/store.hpp"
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
    if (!ticket_.watch_only) wait_for_room();
    if (ticket_.bind) bind();
    const Counting counting(run_, command);
    Tally* tally = counting.tally();
    if (tally) {
      const bool enforce = run_.settings.is_on("ENFORCE", false);
      tally->limit = enforce ? tolerated(ticket_.declared) * ticket_.spread << 20 : 0;
      tally->must_wait = ticket_.watch_only;
      tally->wants_samples = !ticket_.is_measured || ticket_.watch_only || tally->limit > 0;
    }
    Meter meter(devices_, ticket_.spread, ticket_.alone && !ticket_.watch_only,
                context_cost(devices_[0], run_.settings), gauge_, tally);

    run_.note(event("start")
                  .set_list("devices", ticket_.devices)
                  .set_list("shares", ticket_.shares)
                  .set("alone", ticket_.alone && !ticket_.watch_only)
                  .set_seconds("waited", waited_));
    const int status = supervise(command, meter, tally);
    // A test that passes may mean to leave a server behind; one that fails leaves only strays.
    if (!succeeded(status)) Supervisor::end_survivors();
    reservation_.release();
    run_.note(event("end").set("status", status).set("peak", meter.peak()));
    // Ranks on other hosts cannot be seen from here.
    if (meter.saw() && (meter.peak() > 0 || !may_leave_host(command))) record(meter, tally, status);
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
    } else if (ticket_.timeout > 0 && matters) {
      run_.note(notice("gpu-busy", ticket_.test,
                       "waiting for GPU memory took " + fixed(waited_, 1) + " s of its " +
                           fixed(ticket_.timeout, 1) + " s time limit"));
    }
  }

  void bind() const {
    Strings tokens;
    for (const Device& device : devices_) tokens.push_back(device.token);
    set_environment("CUDA_VISIBLE_DEVICES", join(tokens, ","));
  }

  int supervise(const Strings& command, Meter& meter, Tally* tally) {
    // NVML queries compete with the making of contexts, so ask often only where they are the
    // sole source of a first measurement.
    const bool is_described = devices_[0].source == Source::described;
    const double interval = is_described ? 1 : ticket_.is_measured ? 0.25 : tally ? 0.1 : 0.02;
    Supervisor supervisor(command, [&] { reservation_.hand_down(); });
    while (true) {
      if (const auto status = supervisor.wait(interval)) return *status;
      if (tally && tally->must_wait && tally->used > 0) {
        reservation_.acquire();
        tally->must_wait = false;
      }
      meter.sample();
      reservation_.publish(meter.now());
    }
  }

  bool succeeded(int status) const {
    return WIFEXITED(status) &&
           (ticket_.passes_by_output || (WEXITSTATUS(status) != 0) == ticket_.will_fail);
  }

  void record(const Meter& meter, const Tally* tally, int status) const {
    const bool was_refused = tally && tally->refused > 0;
    const bool is_over =
        ticket_.declared > 0 && (was_refused || meter.proven_peak() > tolerated(ticket_.declared));
    Measurement measurement;
    measurement.test = ticket_.test;
    measurement.scope = ticket_.scope;
    measurement.kind = kind_of(devices_[0]);
    measurement.fingerprint = ticket_.fingerprint;
    // An estimated context must not inflate a figure that was measured with care before.
    measurement.peak =
        ticket_.is_measured && !ticket_.watch_only ? meter.proven_peak() : meter.peak();
    measurement.declared = ticket_.declared;
    measurement.all_gpus = ticket_.all_gpus;
    measurement.programs = meter.programs();
    measurement.pool = meter.is_pool();
    // A test that was denied memory may have gone on with less than it wants.
    measurement.complete =
        succeeded(status) && !was_refused && (!tally || !tally->failed || measurement.pool);
    MeasurementStore(run_.build_directory).record(measurement);

    if (ticket_.watch_only && measurement.peak > 0) {
      run_.note(notice("gpu-over-budget", ticket_.test,
                       "took " + mib_text(measurement.peak) +
                           ", and was known to use no GPU; its next run reserves that"));
    }
    if (ticket_.is_guess && ticket_.bind && run_.devices.size() > 1 && !measurement.complete) {
      run_.note(notice("gpu-one-visible", ticket_.test,
                       "failed with one GPU visible; its next run gets all of them"));
    }
    if (!is_over) return;
    const std::string figures = std::string(was_refused ? "was refused " : "took ") +
                                mib_text(meter.proven_peak()) + ", and its budget is " +
                                mib_text(ticket_.declared) + ", contexts included";
    run_.note(notice("gpu-over-budget", ticket_.test, figures));
    if (run_.settings.is_strict("gpu-over-budget") && !WIFSIGNALED(status)) {
      fail_test("gpu-over-budget: the test " + figures + ". GPUGUARD_STRICT makes this a failure.");
    }
  }

  const Ticket& ticket_;
  const Run& run_;
  std::vector<Device> devices_;
  Gauge gauge_;
  Reservation reservation_;
  double waited_ = 0;
};

}  // namespace

void run_on_devices(const Strings& command, const Ticket& ticket, const Run& run) {
  GuardedRun(ticket, run)(command);
}

}  // namespace gpuguard
