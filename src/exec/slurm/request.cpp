#include "exec/slurm/request.hpp"

#include <algorithm>

#include "exec/summary.hpp"
#include "gpu/slurm_allocation.hpp"
#include "model/srun.hpp"
#include "schedule/demand.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

struct JobShape {
  bool is_job = false;
  bool is_known = false;
  bool manages_gpus = true;
  int nodes = 0;
  int gpus = 0;
  int fewest = INT32_MAX;  // GPUs on one node
  int most = 0;
};

JobShape shape_of(const Allocation& allocation) {
  JobShape job{!allocation.job.empty(), !allocation.groups.empty(), allocation.manages_gpus};
  for (const NodeGroup& group : allocation.groups) {
    const auto nodes = static_cast<int>(expand_host_list(group.nodes).size());
    job.nodes += nodes;
    job.gpus += nodes * group.gpus;
    job.fewest = std::min(job.fewest, group.gpus);
    job.most = std::max(job.most, group.gpus);
  }
  if (!job.is_known)
    job.nodes =
        static_cast<int>(to_integer(environment("SLURM_JOB_NUM_NODES").value_or("")).value_or(1));
  return job;
}

// Steps that overlap are all given a node's first GPUs. So they overlap only where there is no
// other to give; elsewhere each takes just what it asks for, and Slurm spreads them.
std::string choose_sharing(const Needs& needs, const Srun& srun, const JobShape& job) {
  if (!job.is_job || srun.has({"overlap", "exact", "exclusive", "whole", "oversubscribe"}))
    return "";
  // The step that ctest itself runs in, unlike a batch script, holds what it was given.
  const auto own_step = to_integer(environment("SLURM_STEP_ID").value_or(""));
  const bool is_in_step = own_step && *own_step < 0xfffffff0;
  return needs.gpu && job.most > 1 && !is_in_step ? "SLURM_EXACT" : "SLURM_OVERLAP";
}

// srun reads options from variables too, and a test may set those for itself.
void add_own_variables(const Test& test, Srun& srun) {
  for (const char* name :
       {"GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK", "GPUS_PER_SOCKET", "NTASKS_PER_GPU",
        "GPU_BIND", "TRES_PER_TASK", "OVERLAP", "EXACT", "EXCLUSIVE", "WHOLE"}) {
    std::string option = lower(name);
    std::replace(option.begin(), option.end(), '_', '-');
    if (const auto value = test.own_environment(std::string("SLURM_") + name))
      srun.options.emplace(option, *value);
  }
}

void request_gpus(const Srun& srun, const JobShape& job, StepRequest& request) {
  const auto given = [&](const char* name) {
    return srun.options.count(name) ? srun.options.at(name) : "";
  };
  // A job's own --gpus and --gpus-per-node reach srun as variables, and are not about this step.
  const bool is_users =
      !(given("gpus") + given("gpus-per-node")).empty() ||
      contains(given("tres-per-task"), "gpu") ||
      srun.has({"gres", "gpus-per-task", "gpus-per-socket", "ntasks-per-gpu", "gpu-bind"});
  if (!job.manages_gpus || is_users) return;
  // A step that asks for nothing has all of the job's GPUs. A guess must not ask for what the job
  // may lack.
  if (job.is_job && (request.all_gpus || (!job.is_known && !request.needs.declared))) return;
  // Unless it is told otherwise, srun spreads the ranks over all nodes of the job.
  const Needs& needs = request.needs;
  const auto stated = to_integer(given("nodes").substr(0, given("nodes").find('-')));
  const auto nodes =
      static_cast<int>(std::clamp<std::int64_t>(stated.value_or(job.nodes), 1, needs.ranks));
  const int each = (needs.gpus + nodes - 1) / nodes;
  const bool is_short = job.is_known && (each > job.most || needs.gpus > job.gpus);
  if (is_short && needs.declared) {
    request.refusal = "needs " + count_of(needs.gpus, "GPU") + " on " + count_of(nodes, "node") +
                      ", and its Slurm job has " +
                      (job.most == 0 ? "none" : "at most " + std::to_string(job.most) + " on each");
  } else if (!is_short && each <= job.fewest) {
    request.gpus_per_node = each;
    request.is_narrowed = !needs.declared && !request.budget && job.most > 1;
  }
}

}  // namespace

std::string StepRequest::str() const {
  Record record;
  record.set("ranks", needs.ranks)
      .set("gpus", needs.gpu ? needs.gpus : 0)
      .set("declared", needs.declared);
  record.set("exclusive", needs.exclusive).set("requires", join(needs.capabilities, ":"));
  const auto set_size = [&](const char* key, const std::optional<Size>& size) {
    if (size) record.set_list(key, {size->value, size->percent});
  };
  set_size("memory", needs.memory);
  if (budget) set_size("size", budget->size);
  record.set("budget", budget.has_value()).set("each", gpus_per_node);
  record.set("all_gpus", all_gpus).set("narrowed", is_narrowed);
  return record.set("sharing", sharing).set("refusal", refusal).str();
}

StepRequest StepRequest::parse(const std::string& text) {
  const Record record = Record::parse(text);
  const auto size = [&](const char* key) -> std::optional<Size> {
    const auto parts = record.list(key);
    if (parts.size() != 2) return std::nullopt;
    return Size{parts[0], parts[1] != 0};
  };
  StepRequest request;
  request.needs.ranks = static_cast<int>(record.integer("ranks"));
  request.needs.gpu = record.flag("gpus");
  request.needs.gpus = std::max(static_cast<int>(record.integer("gpus")), 1);
  request.needs.declared = record.flag("declared");
  request.needs.exclusive = record.flag("exclusive");
  request.needs.capabilities = words(record.text("requires"), ":");
  request.needs.memory = size("memory");
  if (record.flag("budget")) request.budget = Budget{size("size")};
  request.gpus_per_node = static_cast<int>(record.integer("each"));
  request.all_gpus = record.flag("all_gpus");
  request.is_narrowed = record.flag("narrowed");
  request.sharing = record.text("sharing");
  request.refusal = record.text("refusal");
  return request;
}

void plan_steps(TestList& list, const Invocation& invocation, const Run& run,
                std::vector<Record>& notices) {
  std::optional<JobShape> job;
  for (Test& test : list.tests) {
    auto srun = find_srun(test.command);
    if (!srun) continue;
    add_own_variables(test, *srun);
    if (!job)
      job = shape_of(invocation.lists_only ? Allocation()
                                           : read_allocation(run.settings.probe_timeout()));
    StepRequest request;
    request.needs = test.needs;
    request.budget = test.budget;
    request.all_gpus = needs_all_gpus(test);
    const bool is_said_to_need_none =
        !test.needs.declared && test.budget && test.budget->size && test.budget->size->value == 0;
    request.needs.gpu &= !is_said_to_need_none;
    test.needs.gpu = false;

    if (request.needs.gpu && (!srun->program || srun->is_argument)) {
      // Outside a job it would otherwise have no GPU.
      if (srun->program && !job->is_job) request_gpus(*srun, *job, request);
      test.runs_serially = true;
      request.needs.gpu = false;
      notices.push_back(
          notice("gpu-one-at-a-time", test.name,
                 "srun starts several programs, or is inside a shell command or another program's "
                 "arguments, so nothing can be reserved on its nodes"));
    } else if (srun->program && invocation.jobs > 1) {
      request.sharing = choose_sharing(request.needs, *srun, *job);
    }
    if (request.needs.gpu) request_gpus(*srun, *job, request);
    test.step = request.str();
    test.reserves_on_nodes = request.needs.gpu;
  }
}

}  // namespace gpuguard
