#include "counter/launcher.hpp"

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "counter/reasons.hpp"
#include "counter/system.hpp"
#include "counter/table.hpp"

namespace gpuguard::counter {
namespace {

CounterBlock* mapped_block = nullptr;

struct Membership {
  Mutex joining;
  Mutex asking;
  std::atomic<CounterBlock::Process*> process{nullptr};
  bool is_mps_client = false;
  int devices[CounterBlock::most_devices] = {};  // by ordinal
};
PerProcess<Membership> membership;

// An older driver cannot be asked, but it joins whatever daemon it finds.
bool has_joined_mps() {
  constexpr int mps_enabled = 133;
  int is_client = 0;
  if (driver_version() >= 12040) {
    return DRIVER(cuDeviceGetAttribute)(&is_client, mps_enabled, 0) != success || is_client != 0;
  }
  const char* pipes = std::getenv("CUDA_MPS_PIPE_DIRECTORY");
  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%s/control", pipes ? pipes : "/tmp/nvidia-mps");
  return access(path, F_OK) == 0;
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
    membership.devices[ordinal] = block().position_of(uuid);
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
  const Lock lock(membership.joining);
  if (!mapped_block) mapped_block = attach_block();
}

void join(int status) {
  const KeepErrno keep_errno;
  const Lock lock(membership.joining);
  if (!mapped_block || membership.process) return;
  const int record = open_record(block());
  // A process that cannot start CUDA leaves only its error, unless it has a refusal to tell of.
  if (status != success && status != out_of_memory) return;
  listen_to_driver_log();
  CounterBlock::Process* process = take_entry(getpid());
  if (!process) return forbid_parking();
  membership.is_mps_client = status == success && has_joined_mps();
  if (membership.is_mps_client) block().has_mps_client = block().cannot_be_parked = true;
  process->record = record;
  process->device_calls = 0;
  for (auto& held : process->held) held = 0;
  process->holder = process->pid.load();
  match_devices();
  membership.process = process;
}

Answer post(Request request, int device, Bytes bytes) {
  if (request == Request::refused || request == Request::refused_for_now) ++block().refusals_told;
  return ask_launcher(block(), this_process(), request, device, bytes);
}

void leave() {
  if (!membership.process) return;
  note_leaving();
  this_process().holder = 0;
}

void tell_launcher(int status, int device, Bytes bytes) {
  CounterBlock::Process* process = membership.process;
  if (!process) return;
  if (status == success) process->calls.fetch_add(1, std::memory_order_relaxed);
  if (status != out_of_memory) return;
  int ordinal = 0;
  if (device == no_device && DRIVER(cuCtxGetDevice)(&ordinal) == success)
    device = device_of(ordinal);
  Asking().ask(Request::refused, device, bytes);
}

}  // namespace

int device_of(int ordinal) {
  const bool is_known = membership.process && ordinal >= 0 && ordinal < CounterBlock::most_devices;
  return is_known ? membership.devices[ordinal] : no_device;
}

bool is_mps_client() { return membership.is_mps_client; }

CounterBlock& block() { return *mapped_block; }
CounterBlock::Process& this_process() { return *membership.process; }

Asking::Asking() { pthread_mutex_lock(&membership.asking.native); }
Asking::~Asking() { pthread_mutex_unlock(&membership.asking.native); }
Answer Asking::ask(Request request, int device, Bytes bytes) {
  return post(request, device, bytes);
}

Starting::Starting(int device) {
  if (!mapped_block) return;
  for (std::atomic<int>& place : block().starters) {
    int nobody = 0;
    if (!place.compare_exchange_strong(nobody, getpid())) continue;
    place_ = &place;
    break;
  }
  const KeepErrno keep_errno;
  if (device != no_device) queue_place_.emplace(*mapped_block, device);
  // The launcher sets the flag and then reads the places, so one of us sees the other.
  if (!block().is_ending) return;
  queue_place_.reset();
  if (place_) *std::exchange(place_, nullptr) = 0;
  while (is_launcher_there(block())) usleep(100'000);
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
  if (!has_context || pthread_mutex_trylock(&membership.asking.native) != 0) return;
  post(Request::leaving, no_device, 0);
  pthread_mutex_unlock(&membership.asking.native);
}

InDeviceCall::InDeviceCall() : process_(membership.process) {
  if (process_) process_->device_calls.fetch_add(1, std::memory_order_relaxed);
}

InDeviceCall::~InDeviceCall() {
  if (process_) process_->device_calls.fetch_sub(1, std::memory_order_relaxed);
}

void forbid_parking() {
  if (mapped_block) block().cannot_be_parked = true;
}

void note_inexact() {
  if (membership.process) this_process().is_inexact = true;
}

void note_heap_limit(Bytes bytes) {
  if (membership.process) block().heap = bytes;
}

Status note(Status status, int device, Bytes bytes) {
  if (status != success) record_failure(status);
  tell_launcher(status, device, bytes);
  return status;
}

Status note_kernel_call(Status status, const KernelCall& kernel) {
  if (status != success) record_failure(status, kernel);
  tell_launcher(status, no_device, 0);
  return status;
}

bool Tries::is_to_repeat(Status status, int device, Bytes bytes) {
  if (status == out_of_memory && --left_ > 0)
    return Asking().ask(Request::refused_for_now, device, bytes) == Answer::repeat;
  note(status, device, bytes);
  return false;
}

WRAP(cuInit, 12000, unsigned flags) {
  Status status{success};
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
