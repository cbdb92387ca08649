// One test as a client of the run's MPS.
#pragma once

#include <string>
#include <vector>

#include "exec/run.hpp"
#include "model/command.hpp"
#include "model/job.hpp"

namespace gpuguard {

// The MPS clients that a job has on each device; 0 if it runs outside MPS. `is_unfit` says that it
// has been seen to fail under MPS.
int mps_clients(const Job& job, const Command& command, const Run& run, bool is_unfit);

class MpsClient {
 public:
  MpsClient(const Run& run, bool is_client);
  // As the test is about to start: starts the private daemon if need be, and sets the environment
  // that the test will inherit. What befell the server while it waited is none of its concern.
  // If the server does not recover from a fault soon enough, the test starts outside it.
  void enter(bool may_wait);
  // Has the server refuse each of the test's processes more than `size` on each of its devices.
  void limit_memory(Mib size, size_t devices) const;

  bool is_active() const { return is_active_; }
  bool is_private() const { return is_active_ && run_.mps == Mps::own; }
  // Its private daemon has stopped answering, and has been given up.
  bool is_lost() const;
  // Has the server end the sound contexts of the test's processes. NVIDIA requires this before one
  // is killed: a client that dies with work in flight can take the others with it.
  void end_contexts() const;
  // The processes that, by the server's log, have had a fatal fault since the test started.
  std::vector<std::int64_t> faults() const;

 private:
  bool await_recovery(double limit);
  std::vector<std::int64_t> clients_logged_as(const char* event) const;

  const Run& run_;
  bool is_active_ = false;
  std::string log_;
  off_t log_start_ = 0;
};

// Notices that name the test that the log blames and its victims, and the advice to turn MPS on.
Notices mps_notices(const Run& run, const std::vector<Record>& journal);

}  // namespace gpuguard
