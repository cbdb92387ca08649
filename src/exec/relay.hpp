// Carries a test's output on unchanged, and lets the launcher read it on the way.
#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "util/system.hpp"

namespace gpuguard {

class HeldOutput {
 public:
  HeldOutput() = default;
  explicit HeldOutput(Descriptor file) : file_(std::move(file)) {}

  bool is_empty() const { return !file_ || lseek(file_.get(), 0, SEEK_END) <= 0; }
  // Of more than `most` bytes, the middle is left out.
  void copy_to(int destination, off_t most = INT64_MAX) const;

 private:
  Descriptor file_;
};

class Relay {
 public:
  // Output and error share a pipe if they did before, which keeps their order.
  // With `holds`, nothing is passed on until release(). The listener hears output first.
  Relay(bool holds, std::function<void(std::string_view)> listener);

  // Once the test has a process, each side calls its own.
  void connect_test() const;
  void connect_launcher();

  void add_to(std::vector<pollfd>& watched) const;
  bool is_open() const;
  // Passes on what has been written so far.
  void pump();
  // Passes nothing more on until release().
  void hold();
  // Gives up the output that it has held, and passes on what comes later.
  HeldOutput release();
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
  Descriptor held_;
};

}  // namespace gpuguard
