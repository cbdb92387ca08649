#include "exec/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "diagnose/hang/stack.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"

namespace gpuguard {

Supervisor::Supervisor(const Strings& command, const std::function<void()>& prepare,
                       std::function<void(std::string_view)> listener)
    : relay_(std::move(listener)) {
  sigset_t watched;
  sigset_t original;
  sigemptyset(&watched);
  for (const int signal :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGURG, SIGPIPE, SIGCONT}) {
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
  if (child_ > 0) {
    relay_.connect_launcher();
    return;
  }

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) _exit(1);
  std::signal(SIGCHLD, on_child);
  sigprocmask(SIG_SETMASK, &original, nullptr);
  relay_.connect_test();
  prepare();
  execute(command);
  fail_test(system_error("cannot start " + command[0]).what());
}

std::optional<int> Supervisor::wait(double seconds, const std::function<void()>& before_signal) {
  std::vector<pollfd> watched = {{signals_.get(), POLLIN, 0}};
  relay_.add_to(watched);
  poll(watched.data(), watched.size(), static_cast<int>(std::ceil(std::max(seconds, 0.0) * 1000)));
  signalfd_siginfo info{};
  while (read(signals_.get(), &info, sizeof info) == sizeof info) {
    const auto signal = static_cast<int>(info.ssi_signo);
    wants_sample_ |= signal == SIGURG;
    resumptions_ += signal == SIGCONT;
    if (signal == SIGCHLD || signal == SIGURG || signal == SIGPIPE || signal == SIGCONT) continue;
    const bool ends_test = signal != SIGUSR1 && signal != SIGUSR2;
    const bool from_test = static_cast<pid_t>(info.ssi_pid) == child_;
    was_interrupted_ |= ends_test && !from_test;
    // The terminal, and a test that signals its own group, have reached the test already.
    if (info.ssi_code > 0 || from_test || child_ < 0) continue;
    if (ends_test) before_signal();
    kill(child_, signal);
  }
  std::optional<int> result;
  int status = 0;
  for (pid_t pid = 0; !result && (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    if (WIFSTOPPED(status)) {
      resume_traced(pid, status >> 8);
    } else if (pid == child_) {
      result = status;
      child_ = -1;
    }
  }
  relay_.pump();
  return result;
}

bool Supervisor::await_output(double seconds) {
  const double deadline = monotonic_seconds() + seconds;
  while (relay_.is_open() && !was_interrupted_ && monotonic_seconds() < deadline)
    wait(deadline - monotonic_seconds(), [] {});
  return !relay_.is_open();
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
