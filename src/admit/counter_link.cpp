#include "admit/counter_link.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <algorithm>

#include "admit/ledger.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

std::string counter_library() {
  const std::string program = real_path("/proc/self/exe");
  for (const char* folder : {"", GPUGUARD_LIBRARY_FROM_PROGRAM "/"}) {
    std::string path =
        program.substr(0, program.rfind('/') + 1) + folder + "libgpuguard_counter.so";
    if (is_file(path)) return path;
  }
  return "";
}

// An outer guarded run's counter is not the driver. It must go on counting, unless that run has the
// devices to itself.
std::string locate_driver(const std::vector<Device>& devices) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (void* behind_counter = dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD))
    driver = Ledger::is_alone_inside_claim(devices) ? behind_counter : nullptr;
  const link_map* map = nullptr;
  if (!driver || dlinfo(driver, RTLD_DI_LINKMAP, &map) != 0) return "";
  return map->l_name[0] == '/' ? map->l_name : "";
}

}  // namespace

bool prepare_counter(const std::string& folder, const Inventory& inventory,
                     const Settings& settings) {
  const std::string counter = counter_library();
  const size_t devices = inventory.devices.size();
  // The counter defines calls that drivers before CUDA 12 lack.
  if (!settings.is_on("COUNT_ALLOCATIONS", true) || devices == 0 ||
      devices > CounterBlock::most_devices || inventory.devices[0].source == Source::described ||
      counter.empty() || inventory.driver < 12000 ||
      folder.find_first_of(":;$") != std::string::npos) {
    return false;
  }
  const std::string driver =
      in_child_process([&] { return locate_driver(inventory.devices); }, settings.probe_timeout())
          .value_or("");
  const auto link = [&](const std::string& target, const char* name) {
    return symlink(target.c_str(), (folder + "/" + name).c_str()) == 0;
  };
  return !driver.empty() && make_directories(folder) && link(driver, driver_alias) &&
         link(counter, "libcuda.so.1") && link(counter, "libcuda.so");
}

void prepare_start_queue(const std::string& pipes) {
  const Descriptor file(
      open((pipes + "/" + StartQueue::file_name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (file) write_all(file.get(), std::string(sizeof(StartQueue), '\0'));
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
  if (!path) return;
  memory_ = memory_file("gpuguard-" + hash_text(host_name() + fixed(wall_seconds(), 9)));
  if (!memory_ || ftruncate(memory_.get(), sizeof(CounterBlock)) != 0) return;
  void* memory =
      mmap(nullptr, sizeof(CounterBlock), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (memory == MAP_FAILED) return;
  block_ = static_cast<CounterBlock*>(memory);
  block_->version = CounterBlock::current_version;
  block_->launcher = getpid();
  for (const Device& device : devices) {
    // "GPU-" or "MIG-", and then the bytes in hexadecimal, with dashes.
    const std::string digits = join(words(device.id.substr(3), "-"), "") + std::string(32, '0');
    unsigned char* uuid = block_->devices[block_->device_count++].uuid;
    for (size_t i = 0; i < 16; ++i)
      uuid[i] =
          static_cast<unsigned char>(std::strtol(digits.substr(2 * i, 2).c_str(), nullptr, 16));
  }

  const std::string link =
      "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(memory_.get());
  set_environment(CounterBlock::variable, link + " " + link_target(link));
  set_environment("LD_LIBRARY_PATH", *path);
}

CounterLink::~CounterLink() {
  if (block_) munmap(block_, sizeof(CounterBlock));
}

std::vector<CounterBlock::Process*> CounterLink::processes() const {
  std::vector<CounterBlock::Process*> found;
  for (int i = 0;
       block_ && i < std::min(block_->process_count.load(), CounterBlock::most_processes); ++i) {
    if (block_->processes[i].pid != 0) found.push_back(&block_->processes[i]);
  }
  return found;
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

void CounterLink::forget_the_dead() const {
  for (CounterBlock::Process* process : processes()) {
    if (is_running(process->pid)) continue;
    for (int i = 0; i < block_->device_count; ++i) {
      block_->devices[i].allocated -= process->on[i].allocated.exchange(0);
      block_->devices[i].contexts -= process->on[i].contexts.exchange(0);
      process->on[i].high = 0;
    }
    process->request = CounterBlock::Request::none;
    process->is_inexact = false;
    process->pid = 0;
  }
}

}  // namespace gpuguard
