// The MPS daemon that a run's tests use: a site's, or a private one that lives as long as the run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/run.hpp"

namespace gpuguard {

// Sets run.mps and run.mps_control, and adapts run.devices to them.
void choose_mps(Run& run, Notices& notices);

// The private daemon's pipe directory, starting it if this is the first test to ask. Nothing if
// it did not start, or is lost.
std::optional<std::string> join_private_mps(const Run& run);
// Asks the server of this process's environment, for up to 5 s.
bool is_mps_silent(const Run& run);
// Whether its keeper has given it up for its silence.
bool is_private_mps_lost(const Run& run);
std::string private_mps_logs(const Run& run);

// `gpuguard keep-mps`: starts the daemon, and stops it when asked to, when the run's owner is
// gone, or when it no longer answers.
void keep_private_mps(const Run& run);
// Returns once the daemon has stopped, if there was one.
void stop_private_mps(const Run& run);

}  // namespace gpuguard
