#pragma once

#include <map>
#include <string>
#include <vector>

#include "util/text.hpp"

namespace gpuguard {

// The main thread's frames of each process, with source lines, from gdb or else eu-stack in
// `search_path`. A process is left out if neither is there, may look, or answers within `limit`.
std::map<int, Strings> debugger_stacks(const std::vector<int>& pids, const std::string& search_path,
                                       double limit);

}  // namespace gpuguard
