#include "exec/slurm/step.hpp"

#include <algorithm>

#include "admit/measurements.hpp"
#include "util/error.hpp"
#include "util/fields.hpp"
#include "util/processes.hpp"
#include "util/system.hpp"

namespace gpuguard {

Step::Step(const Job& job, const Run& run)
    : job_(job),
      run_(run),
      request_(job.step.value_or(StepRequest())),
      files_(run.directory + "/steps/" + std::to_string(getpid())) {
  // Releases that lack the option pass over its variable.
  if (!request_.sharing.empty()) setenv(request_.sharing.c_str(), "1", 0);
  if (request_.gpus_per_node > 0) {
    for (const char* name : {"SLURM_GPUS", "SLURM_GPUS_PER_NODE"}) unsetenv(name);
    // Its command must stay as it is.
    if (!request_.claims_on_nodes)
      set_environment("SLURM_GRES", "gpu:" + std::to_string(request_.gpus_per_node));
  }
  if (!request_.claims_on_nodes) return;
  remove_tree(files_.directory());
  if (!make_directories(files_.directory()))
    throw system_error("cannot write to " + files_.directory());
  replace_file(files_.path("job"), to_record(job).set("run", run.directory).str());
}

Strings Step::command_for(const Command& command) const {
  Strings words = command.words;
  const std::optional<Srun>& srun = command.srun;
  if (!request_.claims_on_nodes || !srun || !srun->program) return words;
  const auto at = [&](size_t position) {
    return words.begin() + static_cast<std::ptrdiff_t>(position);
  };
  words.insert(at(*srun->program), {real_path("/proc/self/exe"), "task", files_.directory()});
  if (request_.gpus_per_node > 0)
    words.insert(at(srun->position + 1), "--gres=gpu:" + std::to_string(request_.gpus_per_node));
  return words;
}

std::optional<Refusal> Step::refusal() const {
  if (!files_.has("answer") || files_.read("answer").text("id").empty()) return std::nullopt;
  return from_record<Refusal>(files_.read("answer"));
}

void Step::cancel() {
  std::vector<int> launchers;
  for (const int pid : descendants_of(getpid())) {
    if (process_name(pid) == "srun" && process_name(parent_of(pid)) != "srun")
      launchers.push_back(pid);
  }
  for (const int pid : launchers) kill(pid, SIGTERM);
  const double deadline = monotonic_seconds() + 5;
  while (monotonic_seconds() < deadline &&
         std::any_of(launchers.begin(), launchers.end(), is_running))
    sleep_seconds(0.005);
}

Mib Step::finish(bool succeeded) const {
  Mib highest = 0;
  for (const std::string& name : list_directory(files_.directory())) {
    if (!starts_with(name, "peak-") || contains(name, ".")) continue;
    const Record node = files_.read(name);
    Measurement measurement = blank_measurement(job_, node.text("kind"));
    measurement.peak = node.integer("peak") * job_.needs.ranks_on(0) / node.integer("ranks");
    measurement.pool = node.flag("pool");
    measurement.complete = succeeded;
    MeasurementStore(run_.measurements).record(measurement, MeasurementStore::Worth::lower_bound);
    highest = std::max(highest, node.integer("peak"));
  }
  remove_tree(files_.directory());
  return highest;
}

}  // namespace gpuguard
