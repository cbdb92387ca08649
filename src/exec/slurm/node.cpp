#include "exec/slurm/node.hpp"

#include <algorithm>
#include <cmath>

#include "exec/journal.hpp"
#include "exec/slurm/node_claim.hpp"
#include "exec/slurm/step_files.hpp"
#include "gpu/detect.hpp"
#include "gpu/slurm_allocation.hpp"
#include "schedule/terms.hpp"
#include "util/error.hpp"
#include "util/fields.hpp"
#include "util/processes.hpp"
#include "util/subprocess.hpp"

namespace gpuguard {
namespace {

std::string rank_file(int node, int task) {
  return "rank-" + std::to_string(node) + "-" + std::to_string(task);
}

// The run as this node sees it: its environment may describe other GPUs, or another directory.
Run run_on_node(const StepFiles& files) {
  Run run = Run::load(files.read("job").text("run"));
  run.settings = Settings::with_environment(run.settings.values());
  return run;
}

class NodeKeeper {
 public:
  NodeKeeper(const StepFiles& files, int first_task)
      : files_(files),
        job_(from_record<Job>(files.read("job"))),
        run_(run_on_node(files)),
        daemon_(parent_of(first_task)),
        pids_{first_task} {}

  void operator()() {
    std::vector<Inventory> seen;
    for (int task = 0; task < place_.tasks; ++task) {
      const std::string name = rank_file(place_.node, task);
      if (!await(name)) return;
      const Record rank = files_.read(name);
      pids_.push_back(static_cast<int>(rank.integer("pid")));
      seen.push_back(from_record<Inventory>(rank));
    }
    const NodeClaim claim = claim_on_node(seen, job_, run_);
    if (claim.refusal)
      return files_.answer(claim.refusal->id,
                           "on node " + node_name() + ", it " + claim.refusal->reason);
    if (place_.node > 0 && !await("held-" + std::to_string(place_.node - 1))) return;
    if (claim.devices.empty()) return announce();

    GpuMonitor monitor(run_.settings.probe_timeout());
    const Machine machine{claim.devices,
                          run_.settings,
                          monitor,
                          run_.directory + "/claims",
                          1,
                          0,
                          [&](const Notice& notice) { note(run_, notice); }};
    const CounterLink counter("", claim.devices);
    Admission admission(machine, counter, terms_on(claim), {});
    await_room(admission);
    announce();
    hold(admission, claim);
  }

 private:
  bool is_wanted() const { return std::any_of(pids_.begin(), pids_.end(), is_running); }

  bool await(const std::string& name) const {
    return files_.await(name, HUGE_VAL, [&] { return is_wanted(); });
  }

  Terms terms_on(const NodeClaim& claim) {
    for (Position i = 0; i < claim.devices.size(); ++i) job_.placement.choices.push_back({i});
    Terms terms = terms_for(job_, claim.demands, {}, claim.devices, run_.settings);
    terms.claim.pid = daemon_;
    terms.claim.run = hash_text(run_.directory);
    terms.claim.tree = run_.build_directory;
    terms.claim.since = wall_seconds();
    return terms;
  }

  void await_room(Admission& admission) const {
    const auto launcher = static_cast<int>(to_integer(base_name(files_.directory())).value_or(0));
    for (bool is_first = true; !admission.try_to_start(); is_first = false) {
      if (is_first)
        note_event(run_,
                   test_event("wait", job_.name, launcher).set("reason", admission.wait_reason()));
      if (admission.has_waited_too_long() || !is_wanted()) {
        throw Error("the test never started: after " + fixed(admission.waited(), 1) +
                    " s of waiting, " + admission.wait_reason());
      }
      sleep_seconds(0.01);
    }
  }

  void announce() const {
    replace_file(files_.path("held-" + std::to_string(place_.node)), "");
    if (place_.node + 1 == place_.nodes) files_.answer("", "");
  }

  void hold(Admission& admission, const NodeClaim& claim) {
    const bool is_first_measurement =
        !claim.demands[0].is_measured && claim.devices[0].source == Source::nvml;
    double sample_at = 0;
    for (Mib reported = 0; is_wanted(); sleep_seconds(0.02)) {
      admission.claimant().restore();
      if (monotonic_seconds() < sample_at) continue;
      sample_at = monotonic_seconds() + (is_first_measurement ? 0 : 0.2);
      admission.sample();
      Mib highest = 0;
      for (Position i = 0; i < claim.devices.size(); ++i)
        highest = std::max(highest, admission.usage().peak(i));
      if (std::exchange(reported, highest) == highest) continue;
      Record peak;
      peak.set("kind", claim.devices[0].kind()).set("peak", reported);
      peak.set("pool", admission.usage().is_pool());
      peak.set("ranks", *std::min_element(claim.ranks.begin(), claim.ranks.end()));
      try {
        replace_file(files_.path("peak-" + std::to_string(place_.node)), peak.str());
      } catch (const Error&) {
        // The launcher is gone, and the ranks still need their claim.
      }
    }
  }

  const StepFiles& files_;
  TaskPlace place_;
  Job job_;
  Run run_;
  int daemon_;  // slurmstepd, from which every rank here descends
  std::vector<int> pids_;
};

}  // namespace

void run_task(const Strings& arguments) {
  const StepFiles files(arguments.at(0));
  Strings command(arguments.begin() + 1, arguments.end());
  const auto is_step_alive = [&] { return access(files.directory().c_str(), F_OK) == 0; };
  if (!files.await("job", 10, [] { return true; }))
    throw Error("cannot read " + files.path("job") +
                ": compute nodes must share the build directory");
  const Inventory inventory = detect_devices(run_on_node(files).settings);

  const TaskPlace place;
  replace_file(files.path(rank_file(place.node, place.task)),
               to_record(inventory).set("pid", getpid()).str());
  if (place.task == 0)
    start_detached(
        {real_path("/proc/self/exe"), "keep-node", files.directory(), std::to_string(getpid())});
  if (!files.await("answer", HUGE_VAL, is_step_alive))
    throw Error("gpu-busy: the test never started: not every node of its step got its memory");
  if (!files.read("answer").text("id").empty()) _exit(0);  // the launcher says why
  execute(command);
  // After PATH, srun looks in the rank's working directory.
  if (!contains(command[0], "/") && is_file(command[0])) {
    command[0].insert(0, "./");
    execute(command);
  }
  throw system_error("cannot start " + command[0]);
}

int keep_node(const Strings& arguments) {
  const StepFiles files(arguments.at(0));
  try {
    NodeKeeper(files, static_cast<int>(to_integer(arguments.at(1)).value_or(0)))();
  } catch (const std::exception& error) {
    files.answer("gpu-busy", "on node " + node_name() + ", " + error.what());
  }
  return 0;
}

}  // namespace gpuguard
