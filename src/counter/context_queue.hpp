// The driver makes a card's contexts for one process at a time, in hundreds of short turns. Sixteen
// processes that begin together therefore all finish last. They go in a few at a time instead, so
// that the first can get on with their work.
//
// Nothing relies on the queue, and no process can hold it up for long.
#pragma once

#include "counter/block.hpp"
#include "counter/turn_board.hpp"

namespace gpuguard::counter {

// Lasts as long as a call that makes a context on a device that is counted.
class QueuePlace {
 public:
  // Waits for its turn, unless the test is being ended. Where there is no queue, it does nothing.
  QueuePlace(CounterBlock& block, int device);
  ~QueuePlace();
  QueuePlace(const QueuePlace&) = delete;
  QueuePlace& operator=(const QueuePlace&) = delete;

 private:
  void wait();
  void count_as_served(std::uint32_t count) const;

  CounterBlock& block_;
  TurnBoard::ContextQueue* queue_ = nullptr;
  std::uint32_t ticket_ = 0;
};

}  // namespace gpuguard::counter
