#pragma once

#include <vector>

#include "ctest/ticket.hpp"
#include "exec/run.hpp"

namespace gpuguard {

// Works out what the ranks on one node need, from the devices that each of them has `seen`. Sets
// the run's devices to those, and the ticket's shares or its refusal. Returns the ranks on each.
std::vector<int> share_node(const std::vector<Inventory>& seen, Ticket& ticket, Run& run);

}  // namespace gpuguard
