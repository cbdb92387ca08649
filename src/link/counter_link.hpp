// Puts the allocation counter (src/counter/) between a test and the driver.
#pragma once

#include <string>

#include "counter/block.hpp"
#include "link/shared_segment.hpp"
#include "link/turn_board_link.hpp"
#include "model/device.hpp"
#include "model/driver_record.hpp"
#include "util/system.hpp"

namespace gpuguard {

// Makes `folder`, in which libcuda.so.1 and libnvidia-ml.so.1 are the counter's. Returns false if
// allocations cannot be counted on this machine. That is so inside another guarded command,
// whose counter must go on counting unless that command has the devices to itself.
bool prepare_counter(const std::string& folder, const Inventory& inventory,
                     const Settings& settings, bool may_replace_counter);

// LD_LIBRARY_PATH with the counter's `folder` just before the driver. Nothing if that path leads
// to another driver, which the test then keeps.
std::optional<std::string> path_with_counter(const std::string& folder);

class CounterLink {
 public:
  // Sets the environment that the test will inherit. `folder` is empty for no counter.
  CounterLink(const std::string& folder, const std::vector<Device>& devices);
  CounterLink(const CounterLink&) = delete;
  CounterLink& operator=(const CounterLink&) = delete;
  // Unless it has handed over, processes that are still there go on uncounted.
  ~CounterLink();

  // Should this process be killed before it hands over, the test gets no more GPU memory.
  void hold_lifeline() const;
  // Has the test take turns on its cards with all whose ledger is in `state_directory`, which must
  // exist by now. Unless `contexts_at_once` is 0, it also queues with them to make its contexts.
  // Call it before the test starts.
  void take_turns(const std::string& state_directory, int contexts_at_once);

  // Null if this test's allocations are not counted. Its devices are `devices`, in order.
  CounterBlock* block() const { return block_; }
  // The entries of processes that have started CUDA, and have not been found dead.
  std::vector<CounterBlock::Process*> processes() const;
  // The entries that have a request. Besides those above, a process may take one only to ask for
  // the free memory, without having started CUDA.
  std::vector<CounterBlock::Process*> asking() const;
  // Whether some process is in a call that launches, copies or waits for the device.
  bool is_in_device_call() const;
  // The pids of those that are in the driver, starting CUDA or making a context.
  std::vector<int> starters() const;
  // How long the test has waited behind other tests to make contexts, or for its turns on a card.
  double seconds_queued() const { return block_ ? 1e-9 * static_cast<double>(block_->queued) : 0; }
  // What the driver has answered so far, also to processes that have ended.
  DriverRecord record() const;
  // Takes off what dead processes held. Returns whether any of them was cut short, as by a signal:
  // it had a context or was waiting for an answer, and did not run its exit handlers.
  bool forget_the_dead() const;
  // From now on `launcher`, a child of this process, gets the requests. Call it here before this
  // link or this process ends, so that the test is at no time without a launcher.
  void hand_over(int launcher) const;

 private:
  std::vector<CounterBlock::Process*> readers() const;

  SharedSegment segment_;
  CounterBlock* block_ = nullptr;
  std::optional<TurnBoardLink> turns_;
};

}  // namespace gpuguard
