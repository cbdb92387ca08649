// One process that asks NVML for all the launchers of a run. Starting NVML, and each
// question to it, holds a lock in the driver that tests need to make their contexts. So it is
// started once, and launchers that ask the same thing at the same time get one answer.
#pragma once

#include <optional>
#include <string>

#include "util/record.hpp"
#include "util/system.hpp"

namespace gpuguard {

// Serves under `name` for as long as the process `owner` runs.
void serve_monitor(const std::string& name, int owner, double probe_timeout);

class MonitorClient {
 public:
  MonitorClient(std::string name, double probe_timeout)
      : name_(std::move(name)), limit_(probe_timeout) {}

  // `question` is "free" or "processes". The answer is from a reading that began after it was
  // asked: the free MiB, or each process's pid and MiB. Nothing if there is no
  // service, or it has stopped answering.
  std::optional<std::vector<std::int64_t>> ask(const char* question, const std::string& device_id);

 private:
  std::string name_;
  double limit_;
  Descriptor socket_;
};

}  // namespace gpuguard
