// The free and total memory that a test reads.
#include <algorithm>
#include <ctime>

#include "counter/accounts.hpp"
#include "counter/contexts.hpp"
#include "counter/table.hpp"

namespace gpuguard::counter {
namespace {

// The launcher's last answer. Some programs read the free memory before every allocation.
struct FreeMemory {
  Bytes bytes = 0;
  Bytes allocated = 0;
  int contexts = 0;
  std::int64_t good_until = 0;
};

struct FreeMemoryAnswers {
  Mutex mutex;
  FreeMemory on[CounterBlock::most_devices];
};
PerProcess<FreeMemoryAnswers> answers;

std::int64_t milliseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

Bytes free_as_if_alone(int device, Bytes really_free) {
  const CounterBlock::Device& shared = block().devices[device];
  FreeMemory now{0, shared.allocated, shared.contexts, milliseconds_now()};
  {
    const Lock lock(answers.mutex);
    const FreeMemory& last = answers.on[device];
    if (now.good_until < last.good_until && now.allocated == last.allocated &&
        now.contexts == last.contexts) {
      return last.bytes;
    }
  }
  Turn turn;
  if (turn.ask(Request::free_memory, device) != Answer::go) return really_free;
  now.bytes = std::max<Bytes>(turn.answered_bytes(), 0);
  now.good_until += 50;
  const Lock lock(answers.mutex);
  answers.on[device] = now;
  return now.bytes;
}

}  // namespace

WRAP(cuMemGetInfo_v2, 12000, size_t* free, size_t* total) {
  const int status = DRIVER(cuMemGetInfo_v2)(free, total);
  if (status != success) return note(status);
  const int device = current_owner().device;
  if (device == no_device) return status;
  const Bytes shown_total = block().devices[device].shown_total;
  if (total && shown_total > 0) *total = shown_total;
  if (free) {
    Bytes bytes = free_as_if_alone(device, bounded(*free));
    if (shown_total > 0) bytes = std::min(bytes, shown_total);
    note_free_memory_read(device, bytes);
    *free = bytes;
  }
  return status;
}

WRAP(cuDeviceTotalMem_v2, 12000, size_t* total, int ordinal) {
  const int status = DRIVER(cuDeviceTotalMem_v2)(total, ordinal);
  const int device = device_of(ordinal);
  if (status == success && device != no_device && block().devices[device].shown_total > 0) {
    *total = block().devices[device].shown_total;
  }
  return status;
}

}  // namespace gpuguard::counter
