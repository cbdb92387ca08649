// Usage: monitor_user <probe timeout> <step>...
// Uses a GpuMonitor as the launcher does, and prints one word for each step.
#include <sys/wait.h>

#include <cstdio>

#include "gpu/monitor.hpp"

using namespace gpuguard;

int main(int count, char** arguments) {
  GpuMonitor monitor(std::stod(arguments[1]));
  Device device;
  device.source = Source::nvml;
  for (const std::string& step : Strings(arguments + 2, arguments + count)) {
    std::optional<Mib> answer;
    if (step == "free") answer = monitor.free_memory(device);
    if (step == "processes") answer = monitor.processes(device).size();
    if (step == "busy") answer = monitor.utilization(device);
    if (step == "stuck") answer = monitor.is_stuck();
    if (step == "driver") {
      Device without_nvml;
      without_nvml.source = Source::driver;
      answer = monitor.free_memory(without_nvml);
    }
    if (step == "signal") {
      // A thread that had this signal open would take it, and end the process.
      sigset_t awaited;
      sigemptyset(&awaited);
      sigaddset(&awaited, SIGTERM);
      sigprocmask(SIG_BLOCK, &awaited, nullptr);
      kill(getpid(), SIGTERM);
      answer = sigwaitinfo(&awaited, nullptr);
    }
    if (step == "fork") {
      const pid_t child = fork();
      if (child == 0) _exit(static_cast<int>(monitor.utilization(device).value_or(1)));
      int status = 0;
      waitpid(child, &status, 0);
      answer = WEXITSTATUS(status);
    }
    std::puts(answer ? std::to_string(*answer).c_str() : "unknown");
  }
  std::fflush(stdout);
  _exit(0);
}
