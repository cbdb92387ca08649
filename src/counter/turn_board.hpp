// The memory in which all guarded processes on a machine see whose turn it is on each card, and
// queue to make their contexts.
//
// Any user can write to it, so no value in it is trusted: whatever it holds, a process waits only
// for a short while. It is a System V segment, which unlike a file cannot be cut short under those
// who read it. A new one is all zeros. Times are nanoseconds of CLOCK_MONOTONIC.
#pragma once

#include <atomic>
#include <cstdint>

namespace gpuguard {

struct TurnBoard {
  static constexpr std::uint64_t current_version = 0x676775747572'6e02;
  static constexpr int most_cards = 128;

  struct ContextQueue {
    std::atomic<std::uint32_t> issued;
    // One past the latest ticket that is done, so a process that is slow or dead is overtaken.
    std::atomic<std::uint32_t> served;
  };

  struct alignas(64) Card {
    // As `holder`: an open turn, in which all go ahead that have not asked for one of their own.
    static constexpr std::uint64_t everyone = 0;

    std::atomic<std::uint64_t> name;  // from its UUID; 0 while the place is free
    // The last process that came to launch or copy. One that finds itself here is alone.
    std::atomic<std::uint64_t> last_visitor;

    std::atomic<std::uint64_t> holder;
    std::atomic<std::int64_t> since;
    std::atomic<std::int64_t> busy_until;    // after which the turn counts as idle
    std::atomic<std::uint64_t> active_test;  // whose process last set that
    // The `since` of the last turn during which someone began to wait for an open one.
    std::atomic<std::int64_t> open_turn_wanted;

    // The queue for turns of one's own.
    std::atomic<std::uint32_t> next_ticket;
    std::atomic<std::uint32_t> front;
    std::atomic<std::uint32_t> bell;  // waiters sleep on it, and it changes with every turn

    ContextQueue context_queue;
  };

  std::atomic<std::uint64_t> version;
  Card cards[most_cards];
};

}  // namespace gpuguard
