#include "admit/counting.hpp"

#include <link.h>
#include <sys/mman.h>
#include <algorithm>

#include "model/command.hpp"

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

std::string locate_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const link_map* map = nullptr;
  // An outer guarded run's counter is not the driver.
  if (!driver || dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD) ||
      dlinfo(driver, RTLD_DI_LINKMAP, &map) != 0)
    return "";
  return map->l_name[0] == '/' ? map->l_name : "";
}

}  // namespace

std::string prepare_counting(const std::string& run_directory, const Inventory& inventory,
                             const Settings& settings) {
  const std::string counter = counter_library();
  const bool is_real =
      !inventory.devices.empty() && inventory.devices[0].source != Source::described;
  // The counter defines calls that drivers before CUDA 12 lack.
  if (!settings.is_on("COUNT_ALLOCATIONS", true) || !is_real || counter.empty() ||
      inventory.driver < 12000 || run_directory.find_first_of(":;$") != std::string::npos) {
    return "";
  }
  const std::string driver = in_child_process(locate_driver, settings.probe_timeout()).value_or("");
  const std::string folder = run_directory + "/driver/";
  const bool linked = !driver.empty() && make_directories(folder) &&
                      symlink(driver.c_str(), (folder + driver_alias).c_str()) == 0 &&
                      symlink(counter.c_str(), (folder + "libcuda.so.1").c_str()) == 0 &&
                      symlink(counter.c_str(), (folder + "libcuda.so").c_str()) == 0;
  return linked ? driver : "";
}

std::optional<std::string> path_with_counter(const std::string& folder) {
  Strings path = split(environment("LD_LIBRARY_PATH").value_or(""), ':');
  const auto first = std::find_if(path.begin(), path.end(), [&](const std::string& entry) {
    return entry != folder && is_file((entry.empty() ? "." : entry) + "/libcuda.so.1");
  });
  if (first != path.end() &&
      real_path(*first + "/libcuda.so.1") != real_path(folder + "/" + driver_alias))
    return std::nullopt;
  path.insert(first, folder);
  return join(path, ":");
}

Counting::Counting(const Run& run, const Strings& command) {
  if (run.driver_path.empty() || uses_cuda_tool(command) || may_leave_host(command)) return;
  const auto path = path_with_counter(run.directory + "/driver");
  if (!path) return;

  const std::string name = "gpuguard-" + hash_text(host_name() + fixed(wall_seconds(), 9));
  memory_ = memory_file(name);
  if (!memory_ || ftruncate(memory_.get(), sizeof(Tally)) != 0) return;
  void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (memory == MAP_FAILED) return;
  tally_ = static_cast<Tally*>(memory);
  tally_->launcher = getpid();

  const std::string link =
      "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(memory_.get());
  set_environment(Tally::variable, link + " " + link_target(link));
  set_environment("LD_LIBRARY_PATH", *path);
}

}  // namespace gpuguard
