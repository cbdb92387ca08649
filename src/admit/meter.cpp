#include "admit/meter.hpp"

#include <algorithm>

#include "util/processes.hpp"

namespace gpuguard {
namespace {

Mib to_mib(std::int64_t bytes) { return (bytes + 1048575) >> 20; }

int entries_of(const Tally* tally) {
  return tally ? std::clamp(tally->used.load(), 0, Tally::capacity) : 0;
}

// Outside a container, a pid that exists and is not the test's is surely someone else's.
bool is_stranger(int pid) {
  static const bool shares_drivers_pids =
      ends_with(link_target("/proc/self/ns/pid"), "[4026531836]");
  return shares_drivers_pids && parent_of(pid) != 0;
}

}  // namespace

Meter::Meter(std::vector<Device> devices, int spread, bool alone, Mib context, GpuMonitor& monitor,
             Tally* tally, int ancestor)
    : devices_(std::move(devices)),
      spread_(spread),
      alone_(alone),
      context_(context),
      monitor_(monitor),
      tally_(tally),
      ancestor_(ancestor) {
  if (tally_) tally_->context = context << 20;
  for (const Device& device : devices_) {
    if (!alone_ || device.source != Source::nvml) continue;
    free_at_start_.push_back(monitor_.free_memory(device).value_or(0));
    for (const GpuProcess& process : monitor_.processes(device)) strangers_.insert(process.pid);
  }
}

std::map<int, Mib> Meter::read_devices() {
  std::map<int, Mib> held;
  now_ = 0;
  for (size_t i = 0; i < devices_.size(); ++i) {
    if (devices_[i].source != Source::nvml) continue;
    Mib own = 0;
    Mib newcomers = 0;
    Mib others = 0;
    for (const GpuProcess& process : monitor_.processes(devices_[i])) {
      if (strangers_.count(process.pid) > 0) continue;
      if (process.memory == 0 || !descends_from(process.pid, ancestor_)) {
        (is_stranger(process.pid) ? others : newcomers) += process.memory;
        continue;
      }
      note_program(process.pid);
      own += process.memory;
      held[process.pid] += process.memory;
      // What was put down to the test before its pids were seen to match belonged to others.
      if (!std::exchange(pids_match_, true)) sampled_peak_ = all_contexts_ = one_context_ = 0;
    }
    if (!pids_match_ && free_at_start_.size() == devices_.size()) {
      const Mib before = free_at_start_[i];
      own = newcomers + others > 0 ? newcomers
                                   : before - monitor_.free_memory(devices_[i]).value_or(before);
      own = own < 16 ? 0 : own;  // less than any context: the driver's own doing
      held[0] += own;
    }
    sampled_ |= pids_match_ || alone_;
    now_ = std::max(now_, own);
  }
  sampled_peak_ = std::max(sampled_peak_, now_);
  return held;
}

std::vector<std::int64_t> Meter::processes() const {
  std::set<std::int64_t> all = processes_;
  for (int i = 0; i < entries_of(tally_); ++i) all.insert(tally_->processes[i].pid);
  all.erase(0);
  return {all.begin(), all.end()};
}

void Meter::note_program(int pid) {
  if (processes_.size() >= Tally::capacity || !processes_.insert(pid).second) return;
  const std::string path = real_path("/proc/" + std::to_string(pid) + "/exe");
  if (programs_.size() < 16 && !starts_with(path, "/proc/")) programs_.insert(path);
}

void Meter::compare_with_tally(const std::map<int, Mib>& held) {
  std::map<int, Mib> beyond = held;
  int contexts = 0;
  Mib counted = 0;
  for (int i = 0; i < entries_of(tally_); ++i) {
    Tally::Process& process = tally_->processes[i];
    const int pid = process.pid;
    if (pid == 0) continue;
    note_program(pid);
    ++contexts;
    counted += to_mib(process.live);
    Mib& rest = beyond[pids_match_ ? pid : 0];
    rest = process.inexact ? 0 : rest - (process.high >> 20);
    if (parent_of(pid) == 0) {
      process.live = process.high = 0;
      process.allocates = process.inexact = false;
      process.pid = 0;
    }
  }
  Mib total = 0;
  for (const auto& [pid, rest] : beyond) {
    total += std::max<Mib>(rest, 0);
    one_context_ = std::max(one_context_, pid == 0 ? rest / std::max(contexts, 1) : rest);
  }
  all_contexts_ = std::max(all_contexts_, total);
  if (held.empty()) now_ = counted / spread_;
  if (one_context_ > 0 && tally_->wants_samples) tally_->context = one_context_ << 20;
}

void Meter::sample(const std::function<void()>& meanwhile) {
  if (!tally_) {
    read_devices();
    meanwhile();
    return;
  }
  // Allocations are counted before they are made and until they are freed, so `high` covers
  // whatever NVML can see of them while it is being asked.
  const unsigned number = ++tally_->samples_begun;
  for (int i = 0; i < entries_of(tally_); ++i) {
    Tally::Process& process = tally_->processes[i];
    process.high = process.live.load();
    raise_to(process.high, process.live.load());
  }
  compare_with_tally(read_devices());
  meanwhile();
  tally_->samples_done = number;
}

Mib Meter::counted_peak(Mib per_context) const {
  if (entries_of(tally_) == 0) return 0;
  const Mib contexts =
      std::max(all_contexts_, per_context * std::max(tally_->most_contexts.load(), 1));
  return (to_mib(tally_->peak) + contexts + spread_ - 1) / spread_;
}

Mib Meter::peak() const {
  // Unless processes paused for it, a sample may have caught a context half made.
  const bool trust_samples = one_context_ > 0 && tally_ && tally_->wants_samples;
  const Mib per_context = trust_samples ? one_context_ : sampled_peak_ > 0 ? 0 : context_;
  return std::max(
      {sampled_peak_, counted_peak(per_context), tally_ ? to_mib(tally_->refused) / spread_ : 0});
}

Mib Meter::proven_peak() const {
  return std::max(held_peak(), tally_ ? to_mib(tally_->refused) / spread_ : 0);
}

bool Meter::is_pool() const {
  if (entries_of(tally_) > 0) return tally_->sized_by_free_memory;
  return !free_at_start_.empty() && sampled_peak_ > free_at_start_[0] * 7 / 10;
}

}  // namespace gpuguard
