// The memory that a test's processes share with its launcher. They count their allocations in it,
// and ask through it for what the test's claim does not cover. The launcher makes every decision.
#pragma once

#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "counter/block_record.hpp"
#include "counter/lifeline.hpp"

namespace gpuguard {

// The names under which the counter depends on the real driver, and on the real NVML.
constexpr const char* driver_alias = "libgpuguard_driver.so";
constexpr const char* nvml_alias = "libgpuguard_real_nvml.so";

// A System V segment, because a limit on the size of files does not apply to one, and because it
// can be found whichever process is the launcher. It is marked as removed from the start, so it
// goes with the last process that has it. Sizes are bytes. A new block is all zeros.
struct CounterBlock {
  // A counter leaves a block of any other version alone, and its test is then not counted.
  static constexpr std::uint64_t current_version = 0x6770756775617208;
  // Holds "<id> <token>".
  static constexpr const char* variable = "GPUGUARD_COUNTER";
  // Tells the launcher of a request. It is ignored by default, so a stray one does no harm.
  static constexpr int request_signal = SIGURG;
  static constexpr int most_devices = 64;
  static constexpr int most_processes = 1024;
  static constexpr int most_readers = 32;
  static constexpr int most_starters = 64;  // an MPS server takes fewer clients
  static constexpr int counted_contexts = 8;
  static constexpr std::int64_t unknown_bytes = -1;

  enum class Request : int {
    none,
    context,  // before one is made. With `go`, the launcher has counted it.
    memory,   // `bytes` that would pass the allowance. With `go`, it has counted them.
    // With `go`, the test is to read `bytes` as free, less what it has allocated in whole MiB.
    free_memory,
    context_made,  // NVML may now tell its size
    leaving,       // the same before a context ends, at exit or earlier, if `asks_at_exit`
    refused,       // the driver said "out of memory" to `bytes`, or to a call of unknown size (0)
    // The same, to an allocation or a context (0) that can be tried again. With `repeat`, it is.
    refused_for_now,
  };
  enum class Answer : int { pending, go, refuse, repeat };

  struct alignas(64) Device {
    // Written by the launcher.
    unsigned char uuid[16];
    std::int64_t shown_total;  // the card's size as a pool is to read it; 0: the real one
    std::atomic<std::int64_t> allowance;  // what `allocated` may reach without a request

    // Over all processes. The launcher takes off those of the dead.
    std::atomic<std::int64_t> allocated;  // held, or being asked of the driver
    std::atomic<int> contexts;
    std::atomic<std::int64_t> peak;  // the most that living processes really held at once
    // The same while there were 1, 2... contexts. The last is for any larger number too.
    std::atomic<std::int64_t> peak_with[counted_contexts];

    // What MPS lets one of the test's processes allocate in all; 0 if no limit has shown itself.
    std::atomic<std::int64_t> mps_limit;
    // The last process to read the free memory through NVML, and what it read.
    std::atomic<int> nvml_reader;
    std::atomic<std::int64_t> free_read_from_nvml;

    // What the test is to read as free, if the launcher has answered `free_memory` with `room`.
    std::int64_t free_in(std::int64_t room) const {
      return std::max<std::int64_t>(room - ((allocated + 1048575) >> 20 << 20), 0);
    }
  };

  struct Holding {
    std::atomic<std::int64_t> allocated;
    std::atomic<std::int64_t> high;  // the most of that since the launcher last reset it
    std::atomic<int> contexts;
  };

  struct alignas(64) Process {
    std::atomic<int> pid;             // taken at cuInit; the launcher clears the entry of the dead
    std::atomic<bool> is_inexact;     // the driver may hold more or less for it than is counted
    std::atomic<std::int64_t> calls;  // to the driver, that have succeeded
    // Its threads that are in a call that launches, copies or waits for the device. During a long
    // kernel no call finishes, and this is the only sign of work.
    std::atomic<int> device_calls;
    int record;  // its position in `records`

    // One request at a time. The process fills in `device`, `bytes` and `answer`, and then
    // `request`, and signals once. The launcher clears `request`, sets `answer` and wakes it.
    std::atomic<Request> request;
    int device;  // a position in `devices`; -1 for a `leaving`, or a `refused` on no known device
    std::int64_t bytes;
    std::int64_t asked_at;  // in nanoseconds of CLOCK_MONOTONIC
    std::atomic<Answer> answer;
    bool is_repeat;  // the launcher has made `request` out of a `refused_for_now`
    int lifetime;    // of the answer to `free_memory` in milliseconds, whatever is then allocated
    // With that answer, what the card really has free, if NVML was asked just now. It is needed
    // only if `has_mps_client`. If the driver tells a client of MPS less than this, the client has
    // a limit, and that figure stands.
    std::int64_t card_free;

    Holding on[most_devices];

    // For `peak`.
    std::atomic<int> holder;  // `pid`, from when `held` is valid until its exit handlers run
    std::atomic<std::int64_t> held[most_devices];  // the part of `allocated` that the driver gave
  };

  // Written by the launcher before the test starts.
  std::uint64_t version;
  int id;                       // of the segment
  std::uint64_t token;          // on another node, the same id is another segment's
  std::uint64_t pid_namespace;  // in any other, the pids in here would name the wrong processes
  int device_count;
  bool asks_at_exit;
  bool has_turn_board;
  int turn_board;  // the id of that segment
  // A process makes its context once fewer than this are before it in the card's queue. With 0, it
  // does not queue.
  int contexts_at_once;
  int work_queues;  // what the test inherits in CUDA_DEVICE_MAX_CONNECTIONS, or 0

  // The process that answers requests. It may hand over to another, and is 0 once none will.
  std::atomic<int> launcher;
  // Once it is cut, the test has failed and its claim is going to other tests. So its processes are
  // refused any more memory.
  Lifeline lifeline;

  // Written by the test.
  std::atomic<bool> is_pool;       // it read the free memory, and took a fifth or more in one piece
  std::atomic<std::int64_t> heap;  // the limit that a process set for its kernels' allocations
  // For the report only: see MemoryUse. The first two add up each process's own most.
  std::atomic<std::int64_t> summed_peaks;
  std::atomic<std::int64_t> managed_peaks;
  std::atomic<std::int64_t> unfreed;  // allocated, and not freed by a call of the program's
  std::atomic<int> process_count;     // entries of `processes` that have been used
  std::atomic<int> reader_count;      // and of `readers`
  std::atomic<int> record_count;      // and of `records`

  // How often it has asked with `refused` or `refused_for_now`. The driver's log has each of those
  // answers a moment before it is counted here.
  std::atomic<int> refusals_told;
  // Set before a call that the driver's checkpoint calls exclude, and for a client of MPS. A
  // process may set it while it is being locked, so the launcher must look again once all are
  // locked.
  std::atomic<bool> cannot_be_parked;
  std::atomic<bool> has_mps_client;  // of any daemon

  // The pids of processes that are in the driver, starting CUDA or making a context. The launcher
  // clears those of the dead. Once it has set `is_ending`, no process begins either.
  std::atomic<int> starters[most_starters];
  std::atomic<bool> is_ending;

  // The nanoseconds that the test has spent behind other tests, to make a context or for a turn.
  std::atomic<std::int64_t> queued;
  std::atomic<std::int64_t> queue_noted_at;  // how far that has been added up
  // Its processes that a queue for contexts has let through, until they are done. One that dies
  // meanwhile stays counted, and the test then waits in no such queue again.
  std::atomic<int> past_queue;

  Device devices[most_devices];
  Process processes[most_processes];
  // For a process that reads the free memory through NVML, and may never start CUDA. It takes one
  // of these for a single `free_memory` request, and holds nothing in it.
  Process readers[most_readers];
  // One for each process that has called cuInit. Those that come too late share the last.
  CallRecord records[most_processes];

  // Each moment counts once, however many of the test's processes wait in it.
  void add_queued(std::int64_t from, std::int64_t to) {
    std::int64_t noted = queue_noted_at;
    while (noted < to && !queue_noted_at.compare_exchange_weak(noted, to)) {
    }
    if (noted < to) queued += to - std::max(from, noted);
  }

  // In `devices`; -1 if it is none of them.
  int position_of(const unsigned char (&uuid)[16]) const {
    for (int i = 0; i < device_count; ++i) {
      if (std::memcmp(uuid, devices[i].uuid, sizeof uuid) == 0) return i;
    }
    return -1;
  }
};

// NVML writes a UUID as "GPU-" or "MIG-", and then the bytes in hexadecimal, with dashes.
inline void parse_uuid(const char* text, unsigned char (&uuid)[16]) {
  constexpr const char* digits = "0123456789abcdef";
  std::memset(uuid, 0, sizeof uuid);
  size_t count = 0;
  for (; *text != '\0' && count < 2 * sizeof uuid; ++text) {
    const char* digit = std::strchr(digits, *text);
    if (!digit) continue;
    uuid[count / 2] |= (digit - digits) << (count % 2 == 0 ? 4 : 0);
    ++count;
  }
}

// After one of these errors the context is lost, and every call returns the same.
constexpr bool is_sticky_fault(int code) {
  return code == 226 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719) ||
         code == 721 || code == 911;
}

// 0 if the system does not say.
inline std::uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

template <class Number>
void raise_to(std::atomic<Number>& maximum, Number value) {
  Number seen = maximum;
  while (seen < value && !maximum.compare_exchange_weak(seen, value)) {
  }
}

inline void wake(CounterBlock::Process& process) {
  syscall(SYS_futex, &process.answer, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

// The launcher's side of a request.
inline void answer_request(CounterBlock::Process& process, CounterBlock::Answer answer) {
  process.request = CounterBlock::Request::none;
  process.answer = answer;
  wake(process);
}

}  // namespace gpuguard
