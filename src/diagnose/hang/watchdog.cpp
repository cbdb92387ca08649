#include "diagnose/hang/watchdog.hpp"

#include <algorithm>

#include "diagnose/hang/debugger.hpp"
#include "model/command.hpp"
#include "util/processes.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

// Computing in silence looks like spinning in a loop, so it gets this many hang timeouts.
constexpr double patience_for_computing = 5;
constexpr size_t most_debuggers = 8;
constexpr size_t most_stacks = 64;

// A shell or an mpiexec that waits for its children has nothing to show.
bool is_worth_a_stack(const Activity& process) {
  return (!process.is_parent && process.name != "srun") || process.rank || process.is_computing;
}

// A debugger stops every thread. Those that MPI and CUDA start are prepared for that.
bool is_safe_to_debug(const Activity& process) {
  const std::vector<int> threads = threads_of(process.pid);
  return is_safe_to_stop(process.pid) &&
         (!process.blocking_call().empty() ||
          std::all_of(threads.begin(), threads.end(), is_safe_to_stop));
}

}  // namespace

Watchdog::Watchdog(const Run& run, double start, double limit, double margin,
                   std::function<void(double)> pause)
    : run_(run),
      limit_(limit),
      margin_(margin),
      patience_(run.settings.ignores("test-hung") ? 0 : run.settings.hang_timeout()),
      pause_(std::move(pause)) {
  if (limit > 0) {
    end_at_ = start + limit - margin;
    examine_at_ = end_at_ - std::min(limit / 3, 10.0);
  }
  if (limit > 0 || patience_ > 0) poll_at_ = monotonic_seconds() + 0.25;
}

void Watchdog::note_progress(std::int64_t count) {
  if (std::exchange(count_, count) != count) progress_at_ = monotonic_seconds();
}

// Looking at every process costs a little, so it is done only as often as the limits need.
void Watchdog::note_writes() {
  std::int64_t written = 0;
  for (const int pid : descendants_of(getpid())) {
    written += to_integer(status_field(pid, "io", "wchar")).value_or(0);
    saw_rank_ = saw_rank_ || mpi_rank_of(pid);
  }
  const double now = monotonic_seconds();
  if (std::exchange(written_, written) != written) progress_at_ = now;
  const double shortest =
      std::min(limit_ > 0 ? limit_ : HUGE_VAL, patience_ > 0 ? patience_ : HUGE_VAL);
  poll_at_ = now + std::clamp(shortest / 10, 0.1, 10.0);
}

double Watchdog::next_check() const {
  return std::min(poll_at_, examined_ ? end_at_ : examine_at_);
}

Hang Watchdog::examine() {
  Hang hang;
  const double seconds = std::clamp((end_at_ - monotonic_seconds()) / 4, 0.02, 0.4);
  hang.processes = survey_processes(seconds, pause_);
  note_writes();
  hang.has_unseen_ranks =
      std::any_of(hang.processes.begin(), hang.processes.end(), [](const Activity& process) {
        return process.is_launcher && may_leave_host({process.name});
      });
  hang.saw_no_rank = !saw_rank_ && !hang.has_unseen_ranks && lacks_ranks(hang.processes);
  return hang;
}

void Watchdog::classify(Hang& hang, double recent) const {
  hang.silence = monotonic_seconds() - progress_at_;
  const bool computes = hang.has_unseen_ranks ||
                        std::any_of(hang.processes.begin(), hang.processes.end(),
                                    [](const Activity& process) { return process.is_computing; });
  hang.kind = hang.silence < recent ? Hang::Kind::slow
              : computes            ? Hang::Kind::busy
                                    : Hang::Kind::stuck;
}

void Watchdog::read_stacks(Hang& hang, double deadline, bool may_pass) {
  size_t stacks = 0;
  for (Activity& process : hang.processes) {
    if (!is_worth_a_stack(process) || stacks++ >= most_stacks || !process.stack.empty()) continue;
    if (monotonic_seconds() < deadline && (!may_pass || is_safe_to_stop(process.pid)))
      process.stack = read_stack(process.pid);
  }
}

void Watchdog::ask_debugger(Hang& hang, bool may_pass) const {
  std::vector<int> pids;
  for (const Activity& process : hang.processes) {
    if (is_worth_a_stack(process) && process.state != "stopped" && pids.size() < most_debuggers &&
        (!may_pass || is_safe_to_debug(process)))
      pids.push_back(process.pid);
  }
  const double limit = std::min(end_at_ - monotonic_seconds() - 0.2, 20.0);
  if (limit < 1) return;
  auto frames = debugger_stacks(pids, run_.search_path, limit);
  for (Activity& process : hang.processes) process.debugger_stack = frames[process.pid];
}

std::optional<Hang> Watchdog::check_time_limit() {
  if (!examined_ && monotonic_seconds() >= examine_at_) {
    Hang hang = examine();
    classify(hang, limit_ / 4);
    read_stacks(hang, end_at_, true);
    // A debugger holds a process up, so it is kept from a test that may yet finish in time.
    if (hang.kind == Hang::Kind::stuck) ask_debugger(hang, true);
    hang.limit = limit_;
    examined_ = std::move(hang);
    return std::nullopt;  // it may have ended meanwhile
  }
  if (!examined_ || monotonic_seconds() < end_at_) return std::nullopt;
  classify(*examined_, limit_ / 4);
  read_stacks(*examined_, end_at_ + margin_ / 4, false);
  return examined_;
}

std::optional<Hang> Watchdog::check_progress() {
  const double now = monotonic_seconds();
  if (patience_ <= 0 || now < progress_at_ + patience_ || now < excused_until_) return std::nullopt;
  Hang hang = examine();
  classify(hang, patience_);
  if (hang.kind == Hang::Kind::stuck) {
    // On a crowded machine, one look can miss a test that is working.
    hang = examine();
    classify(hang, patience_);
  }
  if (hang.kind == Hang::Kind::slow || hang.processes.empty()) return std::nullopt;
  if (hang.kind == Hang::Kind::busy && hang.silence < patience_for_computing * patience_) {
    excused_until_ = monotonic_seconds() + patience_ / 2;
    return std::nullopt;
  }
  read_stacks(hang, end_at_, false);
  ask_debugger(hang, false);
  return hang;
}

void Watchdog::stop() { end_at_ = examine_at_ = poll_at_ = HUGE_VAL; }

std::optional<Hang> Watchdog::check() {
  if (monotonic_seconds() >= poll_at_) note_writes();
  auto hang = check_time_limit();
  return hang ? hang : check_progress();
}

}  // namespace gpuguard
