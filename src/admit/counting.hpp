// Puts the allocation counter (src/counter/) between a test and the driver.
#pragma once

#include <string>

#include "counter/tally.hpp"
#include "exec/run.hpp"
#include "util/system.hpp"

namespace gpuguard {

// Makes <run>/driver/, in which libcuda.so.1 is the counter. Returns the real driver's path, or
// "" if allocations cannot be counted here.
std::string prepare_counting(const std::string& run_directory, const Inventory& inventory,
                             const Settings& settings);

// LD_LIBRARY_PATH with the counter's `folder` just before the driver. Nothing if that path leads
// to another driver, which the test then keeps.
std::optional<std::string> path_with_counter(const std::string& folder);

class Counting {
 public:
  // Sets the environment that the test will inherit, unless the counter could be in the way:
  // beside a CUDA debugger or profiler, or where ranks may start on other hosts.
  Counting(const Run& run, const Strings& command);

  // Null if this test's allocations are not counted.
  Tally* tally() const { return tally_; }

 private:
  Descriptor memory_;
  Tally* tally_ = nullptr;
};

}  // namespace gpuguard
