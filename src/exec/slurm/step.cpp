#include "exec/slurm/step.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/processes.hpp"

namespace gpuguard {

// Keepers of a void attempt may outlast it, so the next has a directory of its own.
Step::Step(const Job& job, const Command& command, const Run& run, const Conditions& conditions)
    : job_(job),
      command_(command),
      run_(run),
      request_(job.step.value_or(StepRequest())),
      files_(run.directory + "/steps/" + std::to_string(getpid()) +
             (conditions.alone ? "-alone" : "")) {
  // Releases that lack the option pass over its variable.
  if (!request_.sharing.empty()) setenv(request_.sharing.c_str(), "1", 0);
  const Strings hidden = hide_memory_request();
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
  const auto started = static_cast<std::int64_t>(wall_seconds() * 1e6);
  files_.write("job", to_record(StepBrief{job, run.directory, conditions.alone,
                                          command.uses_cuda_tool, started, hidden}));
  look_at_ = 0;
}

// srun would take the job's --mem for the step's, which then leaves none for other steps. A step
// that asks for no memory may use all of the job's, and keeps nobody waiting.
Strings Step::hide_memory_request() const {
  const auto memory = environment("SLURM_MEM_PER_NODE");
  if (!memory || !request_.hides_memory) return {};
  unsetenv("SLURM_MEM_PER_NODE");
  return {"SLURM_MEM_PER_NODE=" + *memory};
}

Strings Step::command() const {
  Strings words = command_.words;
  const std::optional<Srun>& srun = command_.srun;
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

}  // namespace gpuguard
