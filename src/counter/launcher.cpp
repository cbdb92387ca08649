#include "counter/launcher.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "counter/system.hpp"
#include "counter/table.hpp"

namespace gpuguard::counter {
namespace {

// A forked child keeps the mapping.
CounterBlock* mapped_block = nullptr;
char link_path[64];
char link_text[128];

struct Membership {
  Mutex joining;
  Mutex turn;
  std::atomic<CounterBlock::Process*> process{nullptr};
  std::atomic<bool> is_launcher_gone{false};
  int devices[CounterBlock::most_devices] = {};  // by ordinal
};
PerProcess<Membership> membership;

struct KeepErrno {
  const int kept = errno;
  ~KeepErrno() { errno = kept; }
};

// On another node or in another container the path names something else. A zombie has no files.
bool is_launcher_there() {
  char actual[sizeof link_text] = {};
  return readlink(link_path, actual, sizeof actual - 1) > 0 && std::strcmp(actual, link_text) == 0;
}

CounterBlock* map_block() {
  const char* value = std::getenv(CounterBlock::variable);
  if (!value || std::sscanf(value, "%63s %127[^\n]", link_path, link_text) != 2 ||
      !is_launcher_there()) {
    return nullptr;
  }
  auto* found = static_cast<CounterBlock*>(map_shared(link_path, sizeof(CounterBlock)));
  if (!found) return nullptr;
  if (found->version == CounterBlock::current_version) return found;
  munmap(found, sizeof(CounterBlock));
  return nullptr;
}

void match_devices() {
  for (int ordinal = 0; ordinal < CounterBlock::most_devices; ++ordinal) {
    membership.devices[ordinal] = no_device;
  }
  int count = 0;
  DRIVER(cuDeviceGetCount)(&count);
  for (int ordinal = 0; ordinal < count && ordinal < CounterBlock::most_devices; ++ordinal) {
    unsigned char uuid[16];
    if (DRIVER(cuDeviceGetUuid_v2)(&uuid[0], ordinal) != success) continue;
    for (int device = 0; device < block().device_count; ++device) {
      if (std::memcmp(uuid, block().devices[device].uuid, sizeof uuid) == 0) {
        membership.devices[ordinal] = device;
      }
    }
  }
}

CounterBlock::Process* take_entry(int pid) {
  // After an exec the pid has an entry already, whose memory went with the old program.
  for (int i = 0; i < block().process_count; ++i) {
    CounterBlock::Process& process = block().processes[i];
    if (process.pid != pid) continue;
    for (int device = 0; device < block().device_count; ++device) {
      block().devices[device].allocated -= process.on[device].allocated.exchange(0);
      block().devices[device].contexts -= process.on[device].contexts.exchange(0);
    }
    return &process;
  }
  for (int i = 0; i < CounterBlock::most_processes; ++i) {
    int nobody = 0;
    if (!block().processes[i].pid.compare_exchange_strong(nobody, pid)) continue;
    raise_to(block().process_count, i + 1);
    return &block().processes[i];
  }
  return nullptr;
}

void find_block() {
  const KeepErrno keep_errno;
  const Lock lock(membership.joining);
  if (!mapped_block) mapped_block = map_block();
}

void join(int status) {
  const KeepErrno keep_errno;
  const Lock lock(membership.joining);
  // A process that cannot start CUDA leaves only its error, unless it has a refusal to tell of.
  if (!mapped_block || membership.process || (status != success && status != out_of_memory)) return;
  CounterBlock::Process* process = take_entry(getpid());
  if (!process) return;
  for (auto& held : process->held) held = 0;
  process->holder = process->pid.load();
  match_devices();
  membership.process = process;
}

Answer post(Request request, int device, Bytes bytes) {
  const KeepErrno keep_errno;
  if (membership.is_launcher_gone) return Answer::pending;
  CounterBlock::Process& process = this_process();
  process.device = device;
  process.bytes = bytes;
  process.is_repeat = false;
  process.answer = Answer::pending;
  process.request = request;
  while (process.answer == Answer::pending) {
    if (!is_launcher_there()) {
      membership.is_launcher_gone = true;
      break;
    }
    kill(block().launcher, CounterBlock::request_signal);
    const timespec patience{0, 200'000'000};
    syscall(SYS_futex, &process.answer, FUTEX_WAIT, static_cast<int>(Answer::pending), &patience,
            nullptr, 0);
  }
  return process.answer;
}

void leave() {
  if (!membership.process) return;
  note_leaving();
  this_process().holder = 0;
}

void keep_first(std::atomic<int>& kept, int status) {
  int none = 0;
  kept.compare_exchange_strong(none, status);
}

}  // namespace

int device_of(int ordinal) {
  const bool is_known = membership.process && ordinal >= 0 && ordinal < CounterBlock::most_devices;
  return is_known ? membership.devices[ordinal] : no_device;
}

CounterBlock& block() { return *mapped_block; }
CounterBlock::Process& this_process() { return *membership.process; }

Turn::Turn() { pthread_mutex_lock(&membership.turn.native); }
Turn::~Turn() { pthread_mutex_unlock(&membership.turn.native); }
Answer Turn::ask(Request request, int device, Bytes bytes) { return post(request, device, bytes); }

Starting::Starting() {
  if (!mapped_block) return;
  for (std::atomic<int>& place : block().starters) {
    int nobody = 0;
    if (!place.compare_exchange_strong(nobody, getpid())) continue;
    place_ = &place;
    break;
  }
  const KeepErrno keep_errno;
  turn_.emplace(*mapped_block);
  // The launcher sets the flag and then reads the places, so one of us sees the other.
  if (!block().is_ending) return;
  turn_.reset();
  if (place_) *std::exchange(place_, nullptr) = 0;
  while (is_launcher_there()) usleep(100'000);
}

Starting::~Starting() {
  if (place_) *place_ = 0;
}

void ask_at_exit() {
  // The CUDA runtime registered its own clean-up earlier, so this runs while the context lives.
  static std::atomic<bool> is_registered{false};
  if (!is_registered.exchange(true)) std::atexit(leave);
}

void note_leaving() {
  if (!block().asks_at_exit || this_process().holder == 0) return;
  bool has_context = false;
  for (int device = 0; device < block().device_count; ++device) {
    has_context |= this_process().on[device].contexts > 0;
  }
  // Nothing that frees memory may wait behind another thread's wish for some.
  if (!has_context || pthread_mutex_trylock(&membership.turn.native) != 0) return;
  post(Request::leaving, no_device, 0);
  pthread_mutex_unlock(&membership.turn.native);
}

void note_inexact() {
  if (membership.process) this_process().is_inexact = true;
}

void note_heap_limit(Bytes bytes) {
  if (membership.process) block().heap = bytes;
}

int note(int status, int device, Bytes bytes) {
  CounterBlock::Process* process = membership.process;
  if (status == success) {
    if (process) process->calls.fetch_add(1, std::memory_order_relaxed);
  } else if (status == out_of_memory && process) {
    int ordinal = 0;
    if (device == no_device && DRIVER(cuCtxGetDevice)(&ordinal) == success) {
      device = device_of(ordinal);
    }
    Turn().ask(Request::refused, device, bytes);
  } else if (mapped_block) {
    if (status == 46) block().is_unavailable = true;
    if (status == 209 || status == 222) keep_first(block().load_error, status);
    if (status == 700 || status == 710 || (status >= 714 && status <= 719)) {
      keep_first(block().fault, status);
    }
    if (status >= 805 && status <= 811) keep_first(block().mps_error, status);
  }
  return status;
}

bool Tries::is_to_repeat(int status, int device, Bytes bytes) {
  if (status == out_of_memory && --left_ > 0)
    return Turn().ask(Request::refused_for_now, device, bytes) == Answer::repeat;
  note(status, device, bytes);
  return false;
}

WRAP(cuInit, 12000, unsigned flags) {
  int status = success;
  if (membership.process) {
    status = DRIVER(cuInit)(flags);
  } else {
    find_block();
    const Starting starting;
    status = DRIVER(cuInit)(flags);
    join(status);
  }
  // Libraries call it again and again, also while they wait, so its success is no progress.
  return status == success ? status : note(status);
}

}  // namespace gpuguard::counter
