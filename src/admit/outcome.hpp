#pragma once

#include <string>

#include "admit/meter.hpp"
#include "ctest/ticket.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// Stores what was measured of a test that has ended. If it went over its budget, returns both
// figures as "took ..., and its budget is ..."; otherwise "".
std::string record_measurement(const Ticket& ticket, const Run& run, const Meter& meter,
                               const Tally* tally, bool succeeded);

}  // namespace gpuguard
