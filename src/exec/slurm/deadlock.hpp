// Deadlocks that run through several nodes: one test holds memory on the first and waits on the
// second, and another does the reverse. No node's ledger has such a cycle, so each claim says how
// its test fares elsewhere, and each keeper applies these functions to its own node's claims.
//
// In such a cycle every test is stalled. The one that is last in precedence finds, on the node
// where it waits, a holder that goes before it and is stalled elsewhere. So one always gives way.
#pragma once

#include <optional>
#include <vector>

#include "model/claim.hpp"

namespace gpuguard {

// For a step that has started. One that has not has 0, and never gives way: nodes claim in one
// order before a start, so those alone make no cycle.
std::int64_t precedence_of(std::int64_t started, bool may_stop);

// Whether `mine` waits for other tests, and every holder in its way waits too, here or elsewhere.
bool is_stalled(const Claim& mine, const std::vector<Claim>& others);

// For a test that holds memory on another node: the seconds after which it gives way if nothing
// changes. Those that come later in precedence get their turn first. Nothing if it need not.
std::optional<double> patience_across_nodes(const Claim& mine, const std::vector<Claim>& others);

}  // namespace gpuguard
