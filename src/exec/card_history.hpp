// Remembers a test's GPU at its worst moment, since it has emptied by the time the test has failed.
#pragma once

#include <optional>

#include "admit/claimant.hpp"
#include "diagnose/circumstances.hpp"

namespace gpuguard {

class CardHistory {
 public:
  CardHistory(const Machine& machine, Claimant& claimant)
      : machine_(machine), claimant_(claimant), ancestor_(claimant.claim().pid) {}

  // `own` is what the test holds on the device. A glance is skipped if it would cost.
  void glance(Position position, Mib own);
  void note_refusal(Position position, Mib own);
  CardState worst(Position position, Mib own_peak);

 private:
  void look(Position position, Mib own);
  Strings name_neighbours(Position position, Mib held_by_others);

  const Machine& machine_;
  const Claimant& claimant_;
  int ancestor_;
  CardState worst_;
  bool saw_refusal_ = false;
  double next_glance_ = monotonic_seconds() + 0.25;
};

}  // namespace gpuguard
