#pragma once

#include <vector>

#include "ctest/test_list.hpp"
#include "ctest/ticket.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// A COST for each test, by which CTest starts the large and the long ones first; 0 for a test
// that is left to CTest. CTest reserves nothing, so a large test that starts late waits until all
// the small ones are done. Durations are those of this build's earlier runs.
std::vector<double> start_order(const std::vector<Test>& tests, const std::vector<Ticket>& tickets,
                                const std::vector<Mib>& budgets, const Run& run, int jobs);

}  // namespace gpuguard
