// What the launcher says about a test that has waited, or cannot start.
#pragma once

#include "ctest/ticket.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// Restarts CTest's clock, if the ticket allows it. Returns the time from which its limit then runs.
double account_for_wait(const Ticket& ticket, const Run& run, double started, double waited);

// Has CTest skip the test, or fails it in strict mode.
[[noreturn]] void refuse(const Ticket& ticket, const Run& run, const std::string& id,
                         const std::string& reason);

}  // namespace gpuguard
