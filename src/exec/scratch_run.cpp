#include "exec/scratch_run.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "admit/counter_link.hpp"
#include "exec/mps_service.hpp"
#include "util/error.hpp"

namespace gpuguard {
namespace {

// Made once the directory is locked, so one that has it and no lock is abandoned.
constexpr const char* scratch_run_marker = "/locked-while-in-use";
constexpr size_t most_cached_measurements = 4096;

Descriptor lock_scratch_run(const std::string& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  const bool is_ours = fstat(directory.get(), &status) == 0 && status.st_uid == geteuid();
  return is_ours && flock(directory.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(directory)
                                                                   : Descriptor();
}

void remove_abandoned_runs(const std::string& parent) {
  for (const std::string& name : list_directory(parent)) {
    const std::string path = parent + "/" + name;
    if (starts_with(name, "gpuguard.") && is_file(path + scratch_run_marker) &&
        lock_scratch_run(path))
      remove_tree(path);
  }
}

std::string cached_measurements() {
  std::string cache = environment("XDG_CACHE_HOME").value_or("");
  if (starts_with(cache, "/")) return cache + "/gpuguard/measurements";
  cache = environment("HOME").value_or("");
  return starts_with(cache, "/") ? cache + "/.cache/gpuguard/measurements" : "";
}

// No list of tests says which commands will never come again, so the older half makes way.
void thin_out_measurements(const std::string& directory) {
  const Strings names = list_directory(directory);
  if (names.size() <= most_cached_measurements) return;
  std::vector<std::pair<time_t, std::string>> files;
  for (const std::string& name : names) {
    struct stat status {};
    const std::string path = directory + "/" + name;
    if (lstat(path.c_str(), &status) == 0) files.emplace_back(status.st_mtime, path);
  }
  std::sort(files.begin(), files.end());
  for (size_t i = 0; i < files.size() / 2; ++i) unlink(files[i].second.c_str());
}

}  // namespace

ScratchRun::ScratchRun(const Settings& settings) {
  run_.directory = run_.scratch = make_scratch_directory();
  if (run_.directory.empty()) throw system_error("cannot make a directory in TMPDIR or /tmp");
  lock_ = lock_scratch_run(run_.directory);
  if (lock_) replace_file(run_.directory + scratch_run_marker, "");
  remove_abandoned_runs(run_.directory.substr(0, run_.directory.rfind('/')));

  run_.owner = getpid();
  run_.jobs = 1;
  run_.cores = usable_cores();
  run_.settings = settings;
  run_.source_directory = run_.build_directory = real_path(".");
  run_.search_path = environment("PATH").value_or("/bin:/usr/bin");
  run_.measurements = cached_measurements();
  if (run_.measurements.empty()) run_.measurements = run_.directory + "/measurements";
  thin_out_measurements(run_.measurements);
}

ScratchRun::~ScratchRun() {
  try {
    stop_private_mps(run_);
  } catch (const Error&) {
    // Its keeper stops it when this process ends.
  }
  run_.remove_scratch();
}

void ScratchRun::use(const Inventory& inventory, Notices& notices) {
  run_.devices = inventory.devices;
  run_.driver = inventory.driver;
  if (run_.devices.empty()) run_.why_no_gpu = inventory.reason;
  if (inventory.is_narrowed) {
    Strings tokens;
    for (const Device& device : inventory.devices) tokens.push_back(device.token);
    run_.defaults = "CUDA_VISIBLE_DEVICES=" + join(tokens, ",");
  }
  choose_mps(run_, notices);
  if (prepare_counter(run_.directory + "/driver", inventory, run_.settings))
    run_.counter = run_.directory + "/driver";
  run_.save();
}

}  // namespace gpuguard
