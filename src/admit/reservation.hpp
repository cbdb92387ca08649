// One test's place in the machine's ledger, from waiting for room until it has ended.
#pragma once

#include <memory>
#include <string>

#include "admit/ledger.hpp"
#include "ctest/ticket.hpp"
#include "exec/run.hpp"
#include "gpu/monitor.hpp"

namespace gpuguard {

class Reservation {
 public:
  // The test's processes descend from `ancestor`, and the journal knows it by `launcher`.
  Reservation(const Ticket& ticket, const Run& run, GpuMonitor& monitor, int ancestor = getpid(),
              int launcher = getpid());

  // Returns the seconds spent waiting for room. Throws an Error that names who holds the memory
  // if that takes longer than the ticket allows, or once `is_wanted` says that it is not.
  double acquire(const std::function<bool()>& is_wanted = [] { return true; });
  // Tells other launchers what the test holds now, for when they cannot see its processes.
  void publish(Mib used);
  // The other tests that hold a share of the device now.
  std::vector<Claim> holders_of(const Device& device) const;
  void hand_down() const;
  void release();

 private:
  Verdict try_to_start(bool despite_outsiders, std::string& reason);
  Verdict decide(const std::vector<Claim>& others, bool despite_outsiders, std::string& reason);
  Room room_on(size_t nth, const std::vector<Claim>& others, std::vector<GpuProcess>& outsiders);
  void fall_back(const std::string& problem);

  const Ticket& ticket_;
  const Run& run_;
  GpuMonitor& monitor_;
  int launcher_;
  Claim claim_;
  std::unique_ptr<Ledger> ledger_;
  bool is_private_ = false;
};

}  // namespace gpuguard
