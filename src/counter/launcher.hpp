// This process's line to its launcher. Outside a guarded test nothing here has any effect.
#pragma once

#include <optional>

#include "counter/connection.hpp"
#include "counter/context_queue.hpp"
#include "counter/driver.hpp"
#include "counter/record.hpp"

namespace gpuguard::counter {

// A `device` is a position in the block, or this for one that is not counted. An `ordinal` is the
// driver's number for it.
constexpr int no_device = -1;
int device_of(int ordinal);

// Of any daemon.
bool is_mps_client();

// These two exist wherever a device is counted.
CounterBlock& block();
CounterBlock::Process& this_process();

// Holds the process's one place for a request, and waits for it if another thread has it.
class Asking {
 public:
  Asking();
  ~Asking();
  Asking(const Asking&) = delete;
  Asking& operator=(const Asking&) = delete;

  // Waits for the answer. It is `pending` or `refuse` if the launcher is gone: see ask_launcher().
  Answer ask(Request request, int device, Bytes bytes = 0);
};

// Lasts as long as a call of the driver that starts CUDA, or makes a context on `device`.
class Starting {
 public:
  explicit Starting(int device = no_device);
  ~Starting();
  Starting(const Starting&) = delete;
  Starting& operator=(const Starting&) = delete;

 private:
  std::atomic<int>* place_ = nullptr;
  std::optional<QueuePlace> queue_place_;
};

// Lasts as long as a call that launches, copies or waits for the device.
class InDeviceCall {
 public:
  InDeviceCall();
  ~InDeviceCall();
  InDeviceCall(const InDeviceCall&) = delete;
  InDeviceCall& operator=(const InDeviceCall&) = delete;

 private:
  CounterBlock::Process* process_;
};

// A context grows as it loads code, so the launcher may want a last look at it. Call the first
// once one exists, and the second before one ends.
void ask_at_exit();
void note_leaving();
// The driver may now hold more or less than is counted.
void note_inexact();
void note_heap_limit(Bytes bytes);
void forbid_parking();

// Notes what the driver answered, which a program may never check, and returns it. If that is
// "out of memory" it waits while the launcher looks at who fills the card.
Status note(Status status, int device = no_device, Bytes bytes = 0);
Status note_kernel_call(Status status, const KernelCall& kernel);

// For a call that takes `bytes` on a counted device, or with 0 makes a context there. If another
// test has taken that memory, the launcher may wait for it and have the call made again.
class Tries {
 public:
  // In place of note().
  bool is_to_repeat(Status status, int device, Bytes bytes = 0);

 private:
  int left_ = 8;
};

}  // namespace gpuguard::counter
