#pragma once

#include "ctest/ticket.hpp"
#include "exec/run.hpp"
#include "util/text.hpp"

namespace gpuguard {

// Reserves the ticket's memory, if it has any; runs and watches the test; explains a failure; and
// ends as the test ended. CTest's clock for the test has run since `started`.
[[noreturn]] void run_guarded(const Strings& command, const Ticket& ticket, const Run& run,
                              double started);

}  // namespace gpuguard
