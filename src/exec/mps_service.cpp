#include "exec/mps_service.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "exec/child.hpp"
#include "exec/journal.hpp"
#include "gpu/detect.hpp"
#include "util/executables.hpp"
#include "util/processes.hpp"
#include "util/subprocess.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr double seconds_between_questions = 2;

// In the run's directory: `mps-pipes` holds the daemon's pipe directory, or nothing if it failed;
// `mps-stop` asks the keeper to stop it, and `mps-stopped` answers; `mps-lost` says that it hung.
std::string mps_file(const Run& run, const char* name) { return run.directory + "/mps-" + name; }

bool site_mps_is_running(const Run& run) {
  if (!has_mps_pipes()) return false;
  // A container may be given the pipes without the program.
  return run.mps_control.empty() || capture({run.mps_control}, "get_server_list\n", 5);
}

std::string obstacle_to_private_mps(const Run& run) {
  if (run.mps_control.empty()) return "nvidia-cuda-mps-control is not on PATH";
  if (!run.settings.is_on("RERUN", true))
    return "GPUGUARD_RERUN is OFF, so one test's fault would fail its neighbours for good";
  for (const Device& device : run.devices) {
    if (device.mig) return "each MIG slice would need a daemon of its own";
    if (device.source == Source::described) return "the GPUs are only described";
    if (device.mode == ComputeMode::exclusive)
      return "its server would keep everyone else off " + device.label() +
             ", which is in exclusive mode";
    if (device.architecture < 70)
      return device.label() + " is older than Volta, where clients share one address space";
  }
  return "";
}

// Returns when the daemon is to stop: true, unless its server has fallen silent. A server can hang
// after a client's fault or death, and every later client then hangs with it.
bool watch_daemon(const Run& run, const sigset_t& stops) {
  double answered_at = monotonic_seconds();
  double silence = 0;
  while (is_running(run.owner) && is_file(mps_file(run, "pipes")) &&
         !is_file(mps_file(run, "stop")) && await_signal(stops, 0.02) < 0) {
    if (silence >= run.settings.probe_timeout()) {
      replace_file(mps_file(run, "lost"), "");
      note(run, {"gpu-mps-unavailable", "",
                 "went on without MPS, because its server stopped answering; see " +
                     private_mps_logs(run)});
      break;
    }
    const double asked_at = monotonic_seconds();
    if (asked_at < answered_at + seconds_between_questions) continue;
    silence = is_mps_silent(run) ? silence + monotonic_seconds() - asked_at : 0;
    if (silence == 0) answered_at = monotonic_seconds();
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }
  return silence == 0;
}

}  // namespace

void choose_mps(Run& run, Notices& notices) {
  if (run.devices.empty()) return;
  run.mps_control = find_on_path("nvidia-cuda-mps-control", run.search_path).value_or("");
  const std::string obstacle = obstacle_to_private_mps(run);
  if (run.devices[0].source != Source::described && site_mps_is_running(run)) {
    run.mps = Mps::site;
  } else if (obstacle.empty()) {
    run.mps = run.settings.is_on("MPS", false) ? Mps::own : Mps::possible;
  } else if (run.settings.is_on("MPS", false)) {
    notices.push_back({"gpu-mps-unavailable", "", "running without MPS, because " + obstacle});
  }
  for (Device& device : run.devices) {
    // Exclusive mode is the usual setting under MPS, whose server is then the one process.
    if (run.mps == Mps::site && device.mode == ComputeMode::exclusive) {
      device.mode = ComputeMode::shared;
      run.is_mps_forced = true;
    }
  }
}

std::string private_mps_logs(const Run& run) { return mps_file(run, "logs"); }

bool is_mps_silent(const Run& run) {
  const double limit = std::min(run.settings.probe_timeout(), 5.0);
  const double start = monotonic_seconds();
  return !capture({run.mps_control}, "ps\n", limit) && monotonic_seconds() > start + limit;
}

bool is_private_mps_lost(const Run& run) { return is_file(mps_file(run, "lost")); }

std::optional<std::string> join_private_mps(const Run& run) {
  if (is_private_mps_lost(run)) return std::nullopt;
  if (!is_file(mps_file(run, "pipes"))) {
    const Descriptor first(
        open(mps_file(run, "started").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (first) start_detached({real_path("/proc/self/exe"), "keep-mps", run.directory});
    wait_until([&] { return is_file(mps_file(run, "pipes")); }, run.settings.probe_timeout() + 1);
  }
  std::string pipes = read_file(mps_file(run, "pipes")).value_or("");
  if (!pipes.empty()) return pipes;
  note(run, {"gpu-mps-unavailable", "",
             "ran without MPS, because its daemon did not start; see " + private_mps_logs(run)});
  return std::nullopt;
}

void keep_private_mps(const Run& run) {
  const sigset_t stops = signal_set({SIGHUP, SIGINT, SIGTERM});
  sigprocmask(SIG_BLOCK, &stops, nullptr);

  // The daemon's settings reach every client, so they must not be the first test's.
  take_environment_of(run.owner);

  // Its clients number the devices by their places in this list, which are the run's positions.
  Strings uuids;
  for (const Device& device : run.devices) uuids.push_back(device.id);
  const std::string pipes = make_scratch_directory();
  make_directories(private_mps_logs(run));
  set_environment("CUDA_VISIBLE_DEVICES", join(uuids, ","));
  set_environment("CUDA_MPS_PIPE_DIRECTORY", pipes);
  set_environment("CUDA_MPS_LOG_DIRECTORY", private_mps_logs(run));
  // The daemon and its server then stay this process's descendants.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const bool started =
      !pipes.empty() && capture({run.mps_control, "-d"}, "", run.settings.probe_timeout());
  try {
    replace_file(mps_file(run, "pipes"), started ? pipes : "");
  } catch (const std::exception&) {
    // The build tree is gone, and the loop below ends at once.
  }

  // `quit` lets clients that are still running finish. Only if they do not is the server forced.
  const bool answers = !started || watch_daemon(run, stops);
  if (!answers || (!pipes.empty() && !capture({run.mps_control}, "quit\n", 60) &&
                   !capture({run.mps_control}, "quit -t 5\n", 30)))
    Child::end_survivors();
  if (!pipes.empty()) remove_tree(pipes);
  replace_file(mps_file(run, "stopped"), "");
}

void stop_private_mps(const Run& run) {
  if (!is_file(mps_file(run, "started"))) return;
  replace_file(mps_file(run, "stop"), "");
  wait_until([&] { return is_file(mps_file(run, "stopped")); }, 10);
}

}  // namespace gpuguard
