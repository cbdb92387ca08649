// The device memory that is promised to one test, and what more it waits for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/size.hpp"

namespace gpuguard {

struct Claim {
  struct Part {
    std::string device;  // a Device::id
    Mib held = 0;        // what is promised, contexts included
    Mib wanted = 0;      // what it waits for `held` to become; 0 if it does not wait here
    Mib used = 0;        // what it really has, by its launcher's last look
    Mib contexts = 0;    // the part of `held` that is for contexts, roughly
  };

  // How a test that spans several hosts fares on the others. It is stalled where it waits and so
  // does every holder in its way.
  enum class Elsewhere { runs, waits, is_stalled };

  std::vector<Part> parts;
  std::int64_t number = 0;   // its place in the queue, and so its age; 0 until it first asks
  bool has_started = false;  // its command runs. Before that it holds nothing.
  bool alone = false;        // it shares no device on which it holds or wants anything
  bool bars_empty = false;   // nor does it run beside a test whose claim is empty
  bool is_stuck = false;     // it waits, but not for other claims, so nobody leaves room for it
  bool lacks_cores = false;  // it is stuck, and cores are all that it waits for
  bool is_stale = false;     // its launcher has died or stands still. It is then stuck too.
  bool is_left = false;      // its test has ended, and left a process behind
  bool may_stop = false;     // it can be stopped and run again
  int clients = 0;           // of MPS, on each device
  int cores = 0;             // that its ranks keep busy
  std::string run;           // the same for the tests of one ctest

  Elsewhere elsewhere = Elsewhere::runs;
  std::int64_t precedence = 0;  // the same on each of its hosts. The highest gives way first.

  // For guessing how far it will grow.
  bool is_sized = false;  // it is within a size that was declared, budgeted or measured
  int growths = 0;        // times that it has been given more for an allocation
  double first_held = 0;  // seconds since 1970
  double last_grown = 0;

  // For people.
  std::string test;
  std::string tree;
  std::string reason;     // why it waits
  double since = 0;       // when its launcher started
  int pid = 0;            // from which its processes descend. It also orders the queue for cores.
  std::vector<int> left;  // or, if `is_left`, these
  int uid = 0;            // from the file, not from its content

  const Part* part_on(const std::string& device) const {
    for (const Part& part : parts) {
      if (part.device == device) return &part;
    }
    return nullptr;
  }
  // Unless it has one there.
  Part& add_part(const std::string& device) {
    for (Part& part : parts) {
      if (part.device == device) return part;
    }
    return parts.emplace_back(Part{device});
  }
  bool holds_memory() const {
    for (const Part& part : parts) {
      if (part.held > 0) return true;
    }
    return false;
  }
  // Also memory that it has taken around the counter, and so was never promised.
  bool is_on_gpu() const {
    for (const Part& part : parts) {
      if (part.held > 0 || part.used > 0) return true;
    }
    return false;
  }
  bool is_waiting() const {
    for (const Part& part : parts) {
      if (part.wanted > 0) return true;
    }
    return false;
  }
};

}  // namespace gpuguard
