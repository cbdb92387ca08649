// The findings of configure, as test time needs them.
#pragma once

#include <string>
#include <vector>

namespace gpuguard {

struct Finding {
  std::string id;
  std::string severity;
  std::string message;
  std::string fix;
};

// From <build>/gpuguard/report.json; none if that is missing or damaged. Throws an Error if a
// later release wrote it.
std::vector<Finding> read_findings(const std::string& build);

}  // namespace gpuguard
