// Runs a test as a child, so that the launcher can watch it, and then ends as the test ended.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "core/system.hpp"

namespace gpuguard {

class Supervisor {
 public:
  // `prepare` runs in the child, just before the test replaces it.
  explicit Supervisor(const Strings& command, const std::function<void()>& prepare = {});

  // Passes signals on for up to `seconds`, or until SIGURG asks for a sample. Returns the wait
  // status once the test has ended.
  std::optional<int> wait(double seconds, const std::function<void()>& before_signal);

  static bool has_survivors();
  // Kills what is left of the test, and waits a while for it to be gone.
  static void end_survivors();

 private:
  Descriptor signals_;
  pid_t child_ = -1;
};

// Exits with the same code, or dies by the same signal: CTest tells the two apart.
[[noreturn]] void end_like(int status);

// Prints "gpuguard: <message>" and dies by a signal. An exit code would pass a WILL_FAIL test.
[[noreturn]] void fail_test(const std::string& message);

}  // namespace gpuguard
