#include "exec/slurm/step.hpp"

#include <algorithm>

#include "exec/summary.hpp"
#include "model/srun.hpp"
#include "schedule/demand.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"
#include "util/system.hpp"

namespace gpuguard {

Step::Step(const Ticket& ticket, const Run& run)
    : ticket_(ticket),
      run_(run),
      request_(StepRequest::parse(ticket.step)),
      files_(run.directory + "/steps/" + std::to_string(getpid())) {
  // Releases that lack the option pass over its variable.
  if (!request_.sharing.empty()) setenv(request_.sharing.c_str(), "1", 0);
  if (request_.gpus_per_node > 0) {
    for (const char* name : {"SLURM_GPUS", "SLURM_GPUS_PER_NODE"}) unsetenv(name);
    // Its command must stay as it is.
    if (!request_.needs.gpu)
      set_environment("SLURM_GRES", "gpu:" + std::to_string(request_.gpus_per_node));
  }
  if (!request_.needs.gpu || !request_.refusal.empty()) return;
  remove_tree(files_.directory());
  if (!make_directories(files_.directory()))
    throw system_error("cannot write to " + files_.directory());
  replace_file(files_.path("ticket"), ticket.str());
}

Strings Step::command_for(Strings command) const {
  const auto srun = find_srun(command);
  if (!request_.needs.gpu || !srun || !srun->program) return command;
  const auto at = [&](size_t position) {
    return command.begin() + static_cast<std::ptrdiff_t>(position);
  };
  command.insert(at(*srun->program), {real_path("/proc/self/exe"), "task", files_.directory()});
  if (request_.gpus_per_node > 0)
    command.insert(at(srun->position + 1), "--gres=gpu:" + std::to_string(request_.gpus_per_node));
  return command;
}

std::optional<Record> Step::refusal() const {
  if (!request_.refusal.empty())
    return Record().set("id", "gpu-not-found").set("reason", request_.refusal);
  if (!files_.has("answer") || !files_.read("answer").has("id")) return std::nullopt;
  return files_.read("answer");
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
  Measurement measurement;
  measurement.test = ticket_.test;
  measurement.scope = ticket_.scope;
  measurement.fingerprint = ticket_.fingerprint;
  measurement.complete = succeeded;
  measurement.all_gpus = request_.all_gpus;
  if (!succeeded && request_.is_narrowed && !is_waiting() && !refusal()) {
    measurement.kind = files_.read("held-0").text("kind");
    MeasurementStore(run_.build_directory).record(measurement);
    run_.note(notice("gpu-one-visible", ticket_.test,
                     "did not pass with one GPU visible; its next run gets all of them"));
  }
  for (const std::string& name : list_directory(files_.directory())) {
    const Record node =
        starts_with(name, "peak-") && !contains(name, ".") ? files_.read(name) : Record();
    if (!node.flag("peak") || !node.flag("ranks")) continue;
    measurement.kind = node.text("kind");
    measurement.peak = node.integer("peak") * ranks_on(request_.needs, 0) / node.integer("ranks");
    measurement.pool = node.flag("pool");
    MeasurementStore(run_.build_directory).record(measurement);
    highest = std::max(highest, node.integer("peak"));
  }
  remove_tree(files_.directory());
  return highest;
}

}  // namespace gpuguard
