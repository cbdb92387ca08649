// Measures a running test. NVML sees contexts but can miss a short peak; the counter sees every
// allocation but not contexts. The peak is the counter's, plus what NVML showed beyond it.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "counter/tally.hpp"
#include "gpu/monitor.hpp"

namespace gpuguard {

class Meter {
 public:
  // `spread` is how many of `devices` the test uses at once. With `alone`, whatever appears on
  // them is the test's, which is how it is measured when NVML's pids are not ours. The test's
  // processes are those that descend from `ancestor`.
  Meter(std::vector<Device> devices, int spread, bool alone, Mib context, GpuMonitor& monitor,
        Tally* tally, int ancestor = getpid());

  // `meanwhile` runs before the processes that have paused for the sample go on.
  void sample(const std::function<void()>& meanwhile);

  // Whether there was any means to see the test.
  bool saw() const { return tally_ || sampled_; }
  Mib now() const { return now_; }
  // On one device. The first is never an underestimate, as far as can be told, and the second
  // never an overestimate: it leaves out contexts that were not seen.
  Mib peak() const;
  Mib proven_peak() const;
  // The same, without what GPUGUARD_ENFORCE refused.
  Mib held_peak() const { return std::max(sampled_peak_, counted_peak(0)); }
  bool is_pool() const;
  // The processes that used the GPU, and their programs.
  std::vector<std::int64_t> processes() const;
  Strings programs() const { return {programs_.begin(), programs_.end()}; }

 private:
  // The test's memory by process, over all devices; under 0 where processes cannot be told apart.
  std::map<int, Mib> read_devices();
  void compare_with_tally(const std::map<int, Mib>& held);
  void note_program(int pid);
  Mib counted_peak(Mib per_context) const;

  std::vector<Device> devices_;
  int spread_;
  bool alone_;
  Mib context_;
  GpuMonitor& monitor_;
  Tally* tally_;
  int ancestor_;

  std::vector<Mib> free_at_start_;
  std::set<int> strangers_;  // on the devices before the test started
  std::set<std::int64_t> processes_;
  std::set<std::string> programs_;
  bool sampled_ = false;
  bool pids_match_ = false;
  Mib now_ = 0;
  Mib sampled_peak_ = 0;
  Mib all_contexts_ = 0;  // the most that NVML showed beyond counted allocations
  Mib one_context_ = 0;   // the same, for any one process
};

}  // namespace gpuguard
