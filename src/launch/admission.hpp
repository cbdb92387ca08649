#pragma once

#include "launch/gauge.hpp"
#include "run/run.hpp"
#include "run/ticket.hpp"

namespace gpuguard {

// Returns once the ticket's devices have room for it. Throws an Error that names who holds them
// if that takes longer than GPUGUARD_WAIT_TIMEOUT or than the test's own time limit.
void wait_for_devices(const Ticket& ticket, const Run& run, Gauge& gauge);

}  // namespace gpuguard
