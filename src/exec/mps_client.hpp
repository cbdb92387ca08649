// One test as a client of the run's MPS.
#pragma once

#include <string>
#include <vector>

#include "ctest/ticket.hpp"
#include "exec/run.hpp"

namespace gpuguard {

class MpsClient {
 public:
  // Starts the private daemon if need be, and sets the environment that the test will inherit.
  MpsClient(const Run& run, const Ticket& ticket, const Strings& command);

  bool is_active() const { return is_active_; }
  // Has the server end the contexts of the test's processes. NVIDIA requires this before one is
  // killed: a client that dies with work in flight can take the others with it.
  void end_contexts() const;
  // The processes that, by the server's log, have had a fatal fault since the test started.
  std::vector<std::int64_t> faults() const;

 private:
  const Run& run_;
  bool is_active_ = false;
  std::string log_;
  off_t log_start_ = 0;
};

// Notices that name the test at fault and its victims, and the advice to turn MPS on.
std::vector<Record> mps_notices(const Run& run, const std::vector<Record>& journal);

}  // namespace gpuguard
