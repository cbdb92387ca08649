// A running test's hold on its GPUs: its reservation, its measurement, and its place under MPS.
#pragma once

#include <optional>

#include "admit/counting.hpp"
#include "admit/meter.hpp"
#include "admit/reservation.hpp"
#include "diagnose/circumstances.hpp"
#include "exec/mps_client.hpp"
#include "exec/witness.hpp"

namespace gpuguard {

class GpuShare {
 public:
  // Waits for room, and sets the environment that the test will inherit.
  GpuShare(const Ticket& ticket, const Run& run, const Strings& command);

  double waited() const { return waited_; }
  bool is_alone() const { return ticket_.alone && !ticket_.watch_only; }
  const std::vector<Device>& devices() const { return devices_; }
  const MpsClient& mps() const { return mps_; }
  const Meter& meter() const { return *meter_; }
  void hand_down() const { reservation_.hand_down(); }

  // For people to read: the best figure of what it took.
  Mib peak() const;
  double sampling_interval() const;
  void sample();
  std::int64_t finished_calls() const;
  // A line for each GPU on what it is doing now.
  Strings describe_use();
  // Fills in what the card and the driver tell of a failure.
  void testify(Circumstances& circumstances);

  // Stores the measurement. If the test went over its budget, returns both figures.
  std::string record(bool succeeded);
  // With `was_killed`, it first waits for the driver to take back what the test's processes held.
  void release(bool was_killed);

 private:
  Tally* tally() const { return counting_->tally(); }

  const Ticket& ticket_;
  const Run& run_;
  bool may_leave_host_;
  std::vector<Device> devices_;
  GpuMonitor monitor_;
  Reservation reservation_;
  MpsClient mps_;
  double waited_ = 0;
  std::unique_ptr<Counting> counting_;
  std::unique_ptr<Meter> meter_;
  Witness witness_;
  int refusals_seen_ = 0;
};

}  // namespace gpuguard
