#include "link/counter_link.hpp"

#include <fcntl.h>

#include <algorithm>

#include "gpu/api.hpp"
#include "link/counter_record.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

static_assert(std::string_view(nvml_alias) == api::real_nvml);

constexpr int oldest_counted_driver = 11040;  // the first with cuDeviceGetUuid_v2

// One of our own; empty if it is missing.
std::string find_library(const char* name) {
  const std::string program = real_path("/proc/self/exe");
  for (const char* folder : {"", GPUGUARD_LIBRARY_FROM_PROGRAM "/"}) {
    std::string path = program.substr(0, program.rfind('/') + 1) + folder + name;
    if (is_file(path)) return path;
  }
  return "";
}

// An outer guarded run's counter is not the driver.
Strings locate_driver_and_nvml(bool may_replace_counter) {
  const Library driver("libcuda.so.1");
  const std::string path = driver.behind(driver_alias).path();
  if (path != driver.path() && !may_replace_counter) return {};
  return {path, Library("libnvidia-ml.so.1").behind(nvml_alias).path()};
}

// In `folder`, `name` and `name`.1 lead to `ours`, and `alias` to the `real` library.
bool put_in_front(const std::string& folder, const std::string& name, const std::string& ours,
                  const std::string& alias, const std::string& real) {
  const auto link = [&](const std::string& target, const std::string& from) {
    return starts_with(target, "/") && symlink(target.c_str(), (folder + "/" + from).c_str()) == 0;
  };
  return link(real, alias) && link(ours, name + ".1") && link(ours, name);
}

// The test writes `used`, so it may be anything.
std::vector<CounterBlock::Process*> taken(CounterBlock::Process* entries, int used, int size) {
  std::vector<CounterBlock::Process*> found;
  for (int i = 0; i < std::min(used, size); ++i) {
    if (entries[i].pid != 0) found.push_back(&entries[i]);
  }
  return found;
}

bool was_cut_short(const CounterBlock::Process& dead) {
  const bool had_context = std::any_of(std::begin(dead.on), std::end(dead.on),
                                       [](const auto& holding) { return holding.contexts > 0; });
  return dead.holder != 0 && (had_context || dead.request != CounterBlock::Request::none);
}

}  // namespace

bool prepare_counter(const std::string& folder, const Inventory& inventory,
                     const Settings& settings, bool may_replace_counter) {
  const std::string counter = find_library("libgpuguard_counter.so");
  const size_t devices = inventory.devices.size();
  if (!settings.is_on("COUNT_ALLOCATIONS", true) || devices == 0 ||
      devices > CounterBlock::most_devices || inventory.devices[0].source == Source::described ||
      counter.empty() || inventory.driver < oldest_counted_driver ||
      folder.find_first_of(":;$") != std::string::npos) {
    return false;
  }
  const auto locate = [&] { return join(locate_driver_and_nvml(may_replace_counter), "\n"); };
  const Strings real = split(in_child_process(locate, settings.probe_timeout()).value_or(""), '\n');
  if (real.size() != 2 || real[0].empty() || !make_directories(folder)) return false;
  // A machine need not have NVML.
  put_in_front(folder, "libnvidia-ml.so", find_library("libgpuguard_nvml.so"), nvml_alias, real[1]);
  return put_in_front(folder, "libcuda.so", counter, driver_alias, real[0]);
}

std::optional<std::string> path_with_counter(const std::string& folder) {
  Strings path = split(environment("LD_LIBRARY_PATH").value_or(""), ':');
  const auto first = std::find_if(path.begin(), path.end(), [&](const std::string& entry) {
    return entry != folder && is_file((entry.empty() ? "." : entry) + "/libcuda.so.1");
  });
  // An outer run's folder has the driver under the same alias.
  const auto has_driver_as = [&](const char* name) {
    return is_same_file(*first + "/" + name, folder + "/" + driver_alias);
  };
  if (first != path.end() && !has_driver_as("libcuda.so.1") && !has_driver_as(driver_alias))
    return std::nullopt;
  path.insert(first, folder);
  return join(path, ":");
}

CounterLink::CounterLink(const std::string& folder, const std::vector<Device>& devices) {
  const auto path = folder.empty() ? std::nullopt : path_with_counter(folder);
  if (path) segment_ = SharedSegment::make(sizeof(CounterBlock), 0600);
  if (!segment_) return;
  block_ = static_cast<CounterBlock*>(segment_.memory());
  block_->version = CounterBlock::current_version;
  block_->id = segment_.id();
  block_->token = random_number();
  block_->pid_namespace = own_pid_namespace();
  block_->launcher = getpid();
  for (const Device& device : devices) {
    parse_uuid(device.id.c_str(), block_->devices[block_->device_count++].uuid);
  }
  set_environment(CounterBlock::variable,
                  std::to_string(block_->id) + " " + std::to_string(block_->token));
  set_environment("LD_LIBRARY_PATH", *path);
}

CounterLink::~CounterLink() {
  if (block_ && block_->launcher == getpid()) hand_over(0);
}

void CounterLink::hold_lifeline() const {
  if (block_) block_->lifeline.hold();
}

void CounterLink::take_turns(const std::string& state_directory, int contexts_at_once) {
  if (!block_) return;
  const std::optional<int> board = turns_.emplace(state_directory).id();
  block_->turn_board = board.value_or(0);
  block_->has_turn_board = board.has_value();
  block_->contexts_at_once = contexts_at_once;
}

DriverRecord CounterLink::record() const {
  return block_ ? read_driver_record(*block_) : DriverRecord();
}

void CounterLink::hand_over(int launcher) const {
  if (!block_) return;
  block_->lifeline.let_go();
  block_->launcher = launcher;
  for (CounterBlock::Process* process : asking()) wake(*process);
}

std::vector<CounterBlock::Process*> CounterLink::processes() const {
  if (!block_) return {};
  return taken(block_->processes, block_->process_count, CounterBlock::most_processes);
}

std::vector<CounterBlock::Process*> CounterLink::readers() const {
  if (!block_) return {};
  return taken(block_->readers, block_->reader_count, CounterBlock::most_readers);
}

std::vector<CounterBlock::Process*> CounterLink::asking() const {
  std::vector<CounterBlock::Process*> found;
  for (CounterBlock::Process* process : processes()) {
    if (process->request == CounterBlock::Request::none) continue;
    record_rank(*block_, *process);  // it stands still, so this is the time
    found.push_back(process);
  }
  for (CounterBlock::Process* reader : readers()) {
    if (reader->request != CounterBlock::Request::none) found.push_back(reader);
  }
  return found;
}

bool CounterLink::is_in_device_call() const {
  const std::vector<CounterBlock::Process*> all = processes();
  return std::any_of(all.begin(), all.end(), [](const CounterBlock::Process* process) {
    return process->device_calls > 0 && is_running(process->pid);
  });
}

std::vector<int> CounterLink::starters() const {
  std::vector<int> pids;
  for (int i = 0; block_ && i < CounterBlock::most_starters; ++i) {
    int pid = block_->starters[i];
    if (pid == 0) continue;
    if (is_running(pid)) {
      pids.push_back(pid);
    } else {
      block_->starters[i].compare_exchange_strong(pid, 0);
    }
  }
  return pids;
}

bool CounterLink::forget_the_dead() const {
  bool is_any_cut_short = false;
  for (CounterBlock::Process* process : processes()) {
    if (is_running(process->pid)) continue;
    is_any_cut_short |= was_cut_short(*process);
    for (int i = 0; i < block_->device_count; ++i) {
      block_->devices[i].allocated -= process->on[i].allocated.exchange(0);
      block_->devices[i].contexts -= process->on[i].contexts.exchange(0);
      process->on[i].high = 0;
    }
    process->request = CounterBlock::Request::none;
    process->is_inexact = false;
    process->device_calls = 0;
    process->pid = 0;
  }
  for (CounterBlock::Process* reader : readers()) {
    // One that is done frees its entry by itself, and may have ended since.
    const int pid = reader->pid;
    if (pid == 0 || is_running(pid) || reader->pid != pid) continue;
    reader->request = CounterBlock::Request::none;
    reader->pid = 0;
  }
  return is_any_cut_short;
}

}  // namespace gpuguard
