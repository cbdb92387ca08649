#pragma once

#include "util/text.hpp"

namespace gpuguard {

// `gpuguard run <run directory>/<scope> <command>`: what CTest starts in place of a guarded test.
// The test keeps its arguments, output, exit code and signal.
[[noreturn]] void launch(const std::string& address, Strings words);

}  // namespace gpuguard
