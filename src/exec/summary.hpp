#pragma once

#include <string>
#include <vector>

#include "model/settings.hpp"
#include "util/record.hpp"

namespace gpuguard {

// A journal entry for the summary after the run. CTest hides the output of passed and skipped
// tests, so this is how a finding about one of them is seen.
Record notice(const std::string& id, const std::string& test, const std::string& message);

// The journal's notices, a line each, with tests that share a notice named together.
std::string summarize(const std::vector<Record>& journal, const Settings& settings);

}  // namespace gpuguard
