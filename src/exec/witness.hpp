// Remembers a test's GPU at its worst moment, since it has emptied by the time the test has failed.
#pragma once

#include <optional>

#include "admit/reservation.hpp"
#include "diagnose/circumstances.hpp"
#include "gpu/monitor.hpp"

namespace gpuguard {

class Witness {
 public:
  Witness(GpuMonitor& monitor, const Reservation& reservation, const Settings& settings)
      : monitor_(monitor), reservation_(reservation), settings_(settings) {}

  // `own` is what the test holds on one of `devices`. A glance is skipped if it would cost.
  void glance(const std::vector<Device>& devices, Mib own);
  void note_refusal(const std::vector<Device>& devices, Mib own);
  CardState testify(const std::vector<Device>& devices, Mib own_peak);

 private:
  void look(const std::vector<Device>& devices, Mib own);
  Strings name_neighbours(const Device& device, Mib held_by_others);

  GpuMonitor& monitor_;
  const Reservation& reservation_;
  const Settings& settings_;
  CardState worst_;
  bool saw_refusal_ = false;
  double next_glance_ = monotonic_seconds() + 0.25;
};

}  // namespace gpuguard
