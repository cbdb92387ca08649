#include "counter/accounts.hpp"

#include <algorithm>

#include "counter/table.hpp"

namespace gpuguard::counter {
namespace {

std::atomic<Bytes> free_memory_read[CounterBlock::most_devices];

struct OwnPeaks {
  std::atomic<Bytes> on[CounterBlock::most_devices] = {};
  std::atomic<Bytes> managed{0};
  std::atomic<Bytes> managed_now{0};
};
PerProcess<OwnPeaks> own_peaks;

// Raises this process's peak to `now`, and the sum of all processes' peaks by as much.
void raise_own_peak(std::atomic<Bytes>& peak, Bytes now, std::atomic<Bytes>& sum) {
  for (Bytes before = peak; before < now;) {
    if (!peak.compare_exchange_weak(before, now)) continue;
    sum += now - before;
    return;
  }
}

void add_to_holding(int device, Bytes bytes) {
  CounterBlock::Holding& holding = this_process().on[device];
  raise_to(holding.high, holding.allocated += bytes);
}

void add_unasked(int device, Bytes bytes) {
  block().devices[device].allocated += bytes;
  add_to_holding(device, bytes);
}

bool add_within_allowance(int device, Bytes bytes) {
  CounterBlock::Device& shared = block().devices[device];
  Bytes before = shared.allocated;
  do {
    if (before + bytes > shared.allowance) return false;
  } while (!shared.allocated.compare_exchange_weak(before, before + bytes));
  // The launcher lowers the allowance and then reads the count, so one of us sees the other.
  if (before + bytes > shared.allowance) {
    shared.allocated -= bytes;
    return false;
  }
  add_to_holding(device, bytes);
  return true;
}

}  // namespace

bool ask_for(int device, Bytes bytes) {
  if (block().lifeline.is_cut()) return false;
  if (add_within_allowance(device, bytes)) return true;
  Asking asking;
  // The thread that asked before may have been given enough for both.
  if (add_within_allowance(device, bytes)) return true;
  const Answer answer = asking.ask(Request::memory, device, bytes);
  if (answer == Answer::go) add_to_holding(device, 0);
  if (answer == Answer::pending) add_unasked(device, bytes);
  return answer != Answer::refuse;
}

void own_up_to(int device, Bytes bytes) {
  if (!ask_for(device, bytes)) add_unasked(device, bytes);
}

void withdraw(int device, Bytes bytes) {
  this_process().on[device].allocated -= bytes;
  block().devices[device].allocated -= bytes;
}

void confirm(int device, Bytes bytes) {
  CounterBlock::Process& self = this_process();
  CounterBlock::Device& shared = block().devices[device];
  Bytes held = self.held[device] += bytes;
  raise_own_peak(own_peaks.on[device], held, block().summed_peaks);
  const int contexts = std::clamp(shared.contexts.load(), 1, int{CounterBlock::counted_contexts});
  std::atomic<Bytes>& peak_with_these = shared.peak_with[contexts - 1];
  if (shared.allocated <= peak_with_these) return;
  // `allocated` also has what is only being asked for, and what the dead did not free.
  for (int i = 0; i < block().process_count; ++i) {
    const CounterBlock::Process& other = block().processes[i];
    const int holder = other.holder;
    if (&other != &self && holder != 0 && holder == other.pid) held += other.held[device];
  }
  raise_to(shared.peak, held);
  raise_to(peak_with_these, held);
}

void give_back(int device, Bytes bytes) {
  this_process().held[device] -= bytes;
  withdraw(device, bytes);
}

void add_managed(Bytes bytes) {
  raise_own_peak(own_peaks.managed, own_peaks.managed_now += bytes, block().managed_peaks);
}

void add_unfreed(Bytes bytes) { block().unfreed += bytes; }

void note_piece(int device, Bytes bytes) {
  const CounterBlock::Device& shared = block().devices[device];
  Bytes free = free_memory_read[device];
  if (free == 0 && shared.nvml_reader == this_process().pid) free = shared.free_read_from_nvml;
  if (free > 0 && bytes >= free / 5) block().is_pool = true;
}

void note_free_memory_read(int device, Bytes bytes) { free_memory_read[device] = bytes; }

}  // namespace gpuguard::counter
