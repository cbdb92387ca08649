#include "counter/context_queue.hpp"

#include <climits>
#include <utility>

#include "counter/board.hpp"
#include "counter/driver.hpp"
#include "counter/system.hpp"

namespace gpuguard::counter {
namespace {

// Several contexts' time. If none is done by then, the driver's lock is not what they wait for.
constexpr std::int64_t longest_standstill = 500'000'000;
// One that seems to be further back finds the queue at a standstill.
constexpr int longest_context_queue = 256;

// Otherwise a context comes with all the program's kernels, which processes can unpack or compile
// side by side.
bool loads_kernels_lazily() {
  constexpr int lazy = 2;
  int mode = 0;
  return DRIVER(cuModuleGetLoadingMode)(&mode) == success && mode == lazy;
}

}  // namespace

QueuePlace::QueuePlace(CounterBlock& block, int device) : block_(block) {
  if (block.contexts_at_once == 0 || !loads_kernels_lazily()) return;
  TurnBoard::Card* card = card_on_board(device);
  if (!card) return;
  queue_ = &card->context_queue;
  ticket_ = queue_->issued++;
  wait();
  ++block_.past_queue;
}

QueuePlace::~QueuePlace() {
  if (!queue_) return;
  const KeepErrno keep_errno;
  --block_.past_queue;
  count_as_served(ticket_ + 1);
}

// A test's processes go in together, so that a test does not wait for itself. Only coming nearer
// the front counts as movement, so the wait ends whatever is on the board.
void QueuePlace::wait() {
  std::int64_t now = nanoseconds_now();
  std::int64_t moved_at = now;
  int least_ahead = longest_context_queue;
  while (!block_.is_ending && block_.past_queue == 0) {
    const std::uint32_t served = queue_->served;
    const auto ahead = static_cast<int>(ticket_ - served);
    if (ahead < block_.contexts_at_once) return;
    if (ahead < least_ahead) {
      least_ahead = ahead;
      moved_at = now;
    }
    if (now - moved_at > longest_standstill) return count_as_served(queue_->issued);

    constexpr std::int64_t moment = 10'000'000;  // by which the launcher's clock may run ahead
    sleep_while(queue_->served, served, moment);
    const std::int64_t before = std::exchange(now, nanoseconds_now());
    block_.add_queued(before, now);
  }
}

// The numbers wrap around, so they are compared by their difference.
void QueuePlace::count_as_served(std::uint32_t count) const {
  std::uint32_t seen = queue_->served;
  while (static_cast<int>(count - seen) > 0 && !queue_->served.compare_exchange_weak(seen, count)) {
  }
  syscall(SYS_futex, &queue_->served, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace gpuguard::counter
