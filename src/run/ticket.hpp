// What the planner decided for one test. It reaches the launcher in the test's environment.
#pragma once

#include <string>
#include <vector>

#include "core/record.hpp"
#include "core/size.hpp"

namespace gpuguard {

// The resource type of a run whose devices are interchangeable, so that CTest picks one. Other
// runs have a type for each device: this name, '_' and the device's position.
constexpr const char* resource_type = "gpuguard_mib";

// A refused test's output starts "gpuguard: <id>: " and, unless strict, goes on with this.
constexpr const char* skip_marker = "skipped: ";

struct Ticket {
  static constexpr const char* variable = "GPUGUARD_TICKET";

  std::string run;  // the run's directory
  std::string test;
  std::vector<std::int64_t> devices;  // positions in Run::devices; empty for a test with no GPU
  std::vector<Mib> shares;            // memory needed on each, contexts included
  bool alone = false;                 // no other test may share its devices
  bool pooled = false;                // CTest picks the device
  bool bind = false;                  // the launcher sets CUDA_VISIBLE_DEVICES
  double timeout = 0;                 // CTest's limit for the test; 0 if none is known
  std::string refusal;                // a finding id, if the test cannot run here
  std::string reason;

  std::string str() const;
  static Ticket parse(const std::string& text);
};

}  // namespace gpuguard
