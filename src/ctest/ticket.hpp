// What the planner decided for one test.
#pragma once

#include <string>
#include <vector>

#include "ctest/verdict.hpp"
#include "model/size.hpp"
#include "util/record.hpp"

namespace gpuguard {

// The resource type of a run whose devices are interchangeable, so that CTest picks one. Other
// runs have a type for each device: this name, '_' and the device's position.
constexpr const char* resource_type = "gpuguard_mib";

// What one MPS server takes on a device from Volta on.
constexpr int most_mps_clients = 48;

// A refused test's output starts "gpuguard: <id>: " and, unless strict, goes on with this.
constexpr const char* skip_marker = "skipped: ";

// The start of the line that makes CTest restart a test's clock after a wait.
constexpr const char* restart_marker = "gpuguard: gpu-busy: waited ";

struct Ticket {
  // Tickets are lines of this file in the run's directory, each after its test's scope. Tests
  // that share a scope get theirs in an environment variable: this name and the scope.
  static constexpr const char* file = "tickets";
  static constexpr const char* variable = "GPUGUARD_TICKET_";
  enum class Restart { never, after_waiting, always };

  std::string run;  // the run's directory
  std::string test;
  std::string scope;    // from the launcher's command line
  std::string refusal;  // a finding id, if the test cannot run here
  std::string reason;

  std::vector<std::int64_t> devices;  // positions in Run::devices; empty for a test with no GPU
  std::vector<Mib> shares;            // this and the next six are those of its Demand
  std::vector<Mib> least;
  Mib declared = 0;
  Mib known = 0;
  bool alone = false;
  bool is_measured = false;
  bool is_guess = false;
  int spread = 1;           // how many of `devices` it uses at once
  bool watch_only = false;  // it is thought to use no GPU: reserve only if it starts CUDA after all
  bool all_gpus = false;    // as needs_all_gpus says
  bool pooled = false;      // CTest picks the device
  bool bind = false;        // the launcher sets CUDA_VISIBLE_DEVICES

  bool deal_ranks = false;  // each rank is to see one of the devices
  int clients = 0;          // MPS clients on each device; 0 if it runs outside MPS
  Mib process_limit = 0;    // the most of `declared` that one process can claim

  std::string step;  // a StepRequest, if srun starts the test
  std::string fingerprint;
  bool is_unknown = false;  // it runs alone because its size is not known
  bool is_watched = false;  // the launcher stays, to explain a failure or a hang
  bool is_fixture = false;  // it sets up a fixture, so what it leaves running is meant to stay
  bool gets_timeout_signal = false;  // CTest lets it end by itself when it is out of time
  int ranks = 1;
  Criteria criteria;
  double timeout = 0;  // CTest's limit for the test; 0 if none is known
  double wait_limit = 0;
  Restart restart = Restart::never;

  std::string str() const;
  static Ticket parse(const std::string& text);
};

}  // namespace gpuguard
