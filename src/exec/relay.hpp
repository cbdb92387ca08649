// Carries a test's output to CTest unchanged, and lets the launcher read it on the way.
#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "util/system.hpp"

namespace gpuguard {

class Relay {
 public:
  // Output and error share a pipe if they did before, which keeps their order.
  explicit Relay(std::function<void(std::string_view)> listener);

  // After the fork, each side calls its own.
  void connect_test() const;
  void connect_launcher();

  void add_to(std::vector<pollfd>& watched) const;
  bool is_open() const;
  // Passes on what has been written so far.
  void pump();
  // A process that outlives the test can go on writing, through a process that takes over here.
  void hand_over();

 private:
  struct Channel {
    Descriptor reader;
    Descriptor writer;
    std::vector<int> streams;
  };

  std::function<void(std::string_view)> listener_;
  std::vector<Channel> channels_;
};

}  // namespace gpuguard
