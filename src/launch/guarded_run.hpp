#pragma once

#include "core/text.hpp"
#include "run/run.hpp"
#include "run/ticket.hpp"

namespace gpuguard {

// Reserves the ticket's memory, runs and measures the test, and ends as it ended.
[[noreturn]] void run_on_devices(const Strings& command, const Ticket& ticket, const Run& run);

}  // namespace gpuguard
