// Runs a test as a child, so that the launcher can watch it, and then ends as the test ended.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "exec/relay.hpp"
#include "util/system.hpp"

namespace gpuguard {

class Supervisor {
 public:
  // `prepare` runs in the child, just before the test replaces it. `listener` hears its output.
  Supervisor(const Strings& command, const std::function<void()>& prepare,
             std::function<void(std::string_view)> listener);

  // Passes signals and output on, waiting up to `seconds` for either. Returns the wait status once
  // the test has ended.
  std::optional<int> wait(double seconds, const std::function<void()>& before_signal);
  // Whether SIGURG has asked for a sample since the last call.
  bool take_sample_request() { return std::exchange(wants_sample_, false); }
  // Whether the user or CTest has told the test to end.
  bool was_interrupted() const { return was_interrupted_; }
  // How often the launcher has been continued, as after Ctrl-Z.
  int resumptions() const { return resumptions_; }
  // Once the test has ended, waits up to `seconds` for what it left, such as a tee, to finish
  // writing. Returns whether it has.
  bool await_output(double seconds);
  void hand_over_output() { relay_.hand_over(); }

  static bool has_survivors();
  // Kills what is left of the test, and waits a while for it to be gone.
  static void end_survivors();

 private:
  Descriptor signals_;
  Relay relay_;
  pid_t child_ = -1;
  int resumptions_ = 0;
  bool wants_sample_ = false;
  bool was_interrupted_ = false;
};

// Exits with the same code, or dies by the same signal: CTest tells the two apart.
[[noreturn]] void end_like(int status);

// Prints "gpuguard: <message>" and dies by a signal. An exit code would pass a WILL_FAIL test.
[[noreturn]] void fail_test(const std::string& message);

}  // namespace gpuguard
