// Which tests ran together, and what they held.
#pragma once

#include <functional>
#include <vector>

#include "report/history.hpp"

namespace gpuguard::reporting {

// A running test, with its claim of the moment.
struct Holder {
  const Attempt* attempt = nullptr;
  const Stage* stage = nullptr;
};

using Holders = std::vector<Holder>;

// A stretch of the run in which no test started or ended, and no claim changed.
struct Stretch {
  double seconds = 0;
  Holders running;
  const Attempt* next = nullptr;  // the test that starts next, if any does
};

void for_each_stretch(const History& history, const std::function<void(const Stretch&)>& visit);

// Whether the GPUs of `claim` have room for it beside `running`.
bool fits_beside(const Stage& claim, const Holders& running, const Run& run);

// Moves ends forward to the start of a claim that cannot have been held beside them. A killed test
// has no end in the journal, and a test may note that it gave up memory just after it did.
void settle_ends(History& history);

struct Usage {
  int tests = 0;
  int alone = 0;     // of those, the ones that had the GPU to themselves
  Mib claimed = 0;   // at once, by the tests that shared it
  Mib measured = 0;  // the largest sum of the peaks of tests that ran together
};

// One for each of the run's devices.
std::vector<Usage> usage_of(const History& history);

}  // namespace gpuguard::reporting
