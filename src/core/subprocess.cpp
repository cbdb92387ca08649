#include "core/subprocess.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <cstdio>

#include "core/system.hpp"

namespace gpuguard {
namespace {

[[noreturn]] void become(const Strings& command, int input, int output) {
  const int null = open("/dev/null", O_RDWR);
  dup2(input < 0 ? null : input, STDIN_FILENO);
  dup2(output < 0 ? null : output, STDOUT_FILENO);
  dup2(null, STDERR_FILENO);
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const auto fd = static_cast<int>(to_integer(name).value_or(0));
    if (fd > STDERR_FILENO) close(fd);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // These are meant for the test.
  for (const char* name : {"LD_PRELOAD", "GPUGUARD_TALLY"}) unsetenv(name);
  execute(command);
  _exit(127);
}

}  // namespace

std::optional<std::string> capture(const Strings& command, const std::string& input, double limit) {
  const Descriptor in = memory_file("input");
  const Descriptor out = memory_file("output");
  if (!in || !out || !write_all(in.get(), input)) return std::nullopt;
  lseek(in.get(), 0, SEEK_SET);
  const pid_t child = fork();
  if (child < 0) return std::nullopt;
  if (child == 0) become(command, in.get(), out.get());

  int status = 0;
  for (const double deadline = monotonic_seconds() + limit;
       waitpid(child, &status, WNOHANG) == 0;) {
    if (monotonic_seconds() > deadline) {
      kill(child, SIGKILL);
      return std::nullopt;
    }
    sleep_seconds(0.001);
  }
  if (status != 0) return std::nullopt;
  lseek(out.get(), 0, SEEK_SET);
  return read_all(out.get(), 1 << 20);
}

void start_detached(const Strings& command) {
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    if (fork() == 0) become(command, -1, -1);
    _exit(0);
  }
  if (child > 0) waitpid(child, nullptr, 0);
}

}  // namespace gpuguard
