#include "launch/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>

#include "core/error.hpp"
#include "core/processes.hpp"

namespace gpuguard {

Supervisor::Supervisor(const Strings& command, const std::function<void()>& prepare) {
  sigset_t watched;
  sigset_t original;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGURG}) {
    sigaddset(&watched, signal);
  }
  sigprocmask(SIG_BLOCK, &watched, &original);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  signals_ = Descriptor(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  // Ranks whose parent dies stay our descendants, where CTest's kill on a timeout finds them.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const pid_t launcher = getpid();
  child_ = signals_ ? fork() : -1;
  if (child_ < 0) throw system_error("cannot start " + command[0]);
  if (child_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) _exit(1);
  std::signal(SIGCHLD, on_child);
  sigprocmask(SIG_SETMASK, &original, nullptr);
  if (prepare) prepare();
  execute(command);
  fail_test(system_error("cannot start " + command[0]).what());
}

std::optional<int> Supervisor::wait(double seconds, const std::function<void()>& before_signal) {
  pollfd ready{signals_.get(), POLLIN, 0};
  poll(&ready, 1, static_cast<int>(std::ceil(seconds * 1000)));
  signalfd_siginfo info{};
  while (read(signals_.get(), &info, sizeof info) == sizeof info) {
    // The terminal, and a test that signals its own group, have reached the test already.
    const bool from_outside = info.ssi_code <= 0 && static_cast<pid_t>(info.ssi_pid) != child_;
    if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGURG || !from_outside) continue;
    if (info.ssi_signo != SIGUSR1 && info.ssi_signo != SIGUSR2) before_signal();
    kill(child_, static_cast<int>(info.ssi_signo));
  }
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == child_) return status;
  }
  return std::nullopt;
}

bool Supervisor::has_survivors() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void Supervisor::end_survivors() {
  // Orphans become our children, so with no child left there is no survivor.
  for (const double deadline = monotonic_seconds() + 10; monotonic_seconds() < deadline;) {
    const pid_t ended = waitpid(-1, nullptr, WNOHANG);
    if (ended < 0) return;
    if (ended > 0) continue;
    for (const int pid : descendants_of(getpid())) kill(pid, SIGKILL);
    sleep_seconds(0.002);
  }
}

void end_like(int status) {
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  // The test's core file must not be overwritten by ours.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  const int signal = WTERMSIG(status);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

void fail_test(const std::string& message) {
  write_all(STDERR_FILENO, "gpuguard: " + message + "\n");
  raise(SIGKILL);
  _exit(1);
}

}  // namespace gpuguard
