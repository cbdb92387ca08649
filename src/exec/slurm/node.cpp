#include "exec/slurm/node.hpp"

#include <algorithm>

#include "admit/measurements.hpp"
#include "admit/meter.hpp"
#include "admit/reservation.hpp"
#include "exec/slurm/node_share.hpp"
#include "exec/slurm/step_files.hpp"
#include "gpu/detect.hpp"
#include "gpu/slurm_allocation.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"
#include "util/subprocess.hpp"

namespace gpuguard {
namespace {

std::string rank_file(int node, int task) {
  return "rank-" + std::to_string(node) + "-" + std::to_string(task);
}

// The run as this node sees it: its environment may describe other GPUs, or another directory.
Run run_on_node(const Ticket& ticket) {
  Run run = Run::load(ticket.run);
  run.settings = Settings::with_environment(run.settings.values());
  return run;
}

class Keeper {
 public:
  Keeper(const StepFiles& files, int first_task)
      : files_(files),
        ticket_(Ticket::parse(read_file(files.path("ticket")).value_or(""))),
        run_(run_on_node(ticket_)),
        daemon_(parent_of(first_task)),
        pids_{first_task} {}

  void operator()() {
    std::vector<Inventory> seen;
    for (int task = 0; task < place_.tasks; ++task) {
      const std::string name = rank_file(place_.node, task);
      if (!await(name)) return;
      const std::string text = read_file(files_.path(name)).value_or("");
      pids_.push_back(static_cast<int>(files_.read(name).integer("pid")));
      seen.push_back(Inventory::parse(text.substr(text.find('\n') + 1)));
    }
    const std::vector<int> ranks = share_node(seen, ticket_, run_);
    if (!ticket_.refusal.empty())
      return files_.answer(ticket_.refusal, "on node " + node_name() + ", it " + ticket_.reason);
    if (place_.node > 0 && !await("held-" + std::to_string(place_.node - 1))) return;

    const auto launcher = static_cast<int>(to_integer(base_name(files_.directory())).value_or(0));
    Reservation reservation(ticket_, run_, monitor_, daemon_, launcher);
    if (!ticket_.devices.empty()) reservation.acquire([&] { return is_wanted(); });
    replace_file(files_.path("held-" + std::to_string(place_.node)),
                 Record().set("kind", run_.devices.empty() ? "" : kind_of(run_.devices[0])).str());
    if (place_.node + 1 == place_.nodes) files_.answer("", "");
    if (!ticket_.devices.empty()) hold(reservation, ranks);
  }

 private:
  bool is_wanted() const { return std::any_of(pids_.begin(), pids_.end(), is_running); }

  bool await(const std::string& name) const {
    return files_.await(name, ticket_.wait_limit * place_.nodes + run_.settings.probe_timeout(),
                        [&] { return is_wanted(); });
  }

  void hold(Reservation& reservation, const std::vector<int>& ranks) {
    Meter meter(run_.devices, 1, ticket_.alone, 0, monitor_, nullptr, daemon_);
    const bool is_first_measurement =
        !ticket_.is_measured && run_.devices[0].source == Source::nvml;
    double sample_at = 0;
    for (Mib reported = 0; is_wanted(); sleep_seconds(0.02)) {
      if (monotonic_seconds() < sample_at) continue;
      sample_at = monotonic_seconds() + (is_first_measurement ? 0 : 0.2);
      meter.sample([] {});
      reservation.publish(meter.now());
      if (std::exchange(reported, meter.peak()) == meter.peak()) continue;
      Record peak;
      peak.set("kind", kind_of(run_.devices[0])).set("peak", reported).set("pool", meter.is_pool());
      peak.set("ranks", *std::min_element(ranks.begin(), ranks.end()));
      try {
        replace_file(files_.path("peak-" + std::to_string(place_.node)), peak.str());
      } catch (const Error&) {
        // The launcher is gone, and the ranks still need their claim.
      }
    }
  }

  const StepFiles& files_;
  TaskPlace place_;
  Ticket ticket_;
  Run run_;
  int daemon_;  // slurmstepd, from which every rank here descends
  std::vector<int> pids_;
  GpuMonitor monitor_;
};

}  // namespace

void run_task(const Strings& arguments) {
  const StepFiles files(arguments.at(0));
  Strings command(arguments.begin() + 1, arguments.end());
  const auto is_step_alive = [&] { return access(files.directory().c_str(), F_OK) == 0; };
  if (!files.await("ticket", 10, [] { return true; }))
    throw Error("cannot read " + files.path("ticket") +
                ": compute nodes must share the build directory");
  const Ticket ticket = Ticket::parse(read_file(files.path("ticket")).value_or(""));
  const Run run = run_on_node(ticket);
  const Inventory inventory = detect_devices(run.settings);

  const TaskPlace place;
  replace_file(files.path(rank_file(place.node, place.task)),
               Record().set("pid", getpid()).str() + "\n" + inventory.str());
  if (place.task == 0)
    start_detached(
        {real_path("/proc/self/exe"), "keep-node", files.directory(), std::to_string(getpid())});
  if (!files.await("answer", ticket.wait_limit * place.nodes + 2 * run.settings.probe_timeout(),
                   is_step_alive))
    throw Error("gpu-busy: the test never started: not every node of its step reserved memory");
  if (files.read("answer").has("id")) _exit(0);  // the launcher says why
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
    Keeper(files, static_cast<int>(to_integer(arguments.at(1)).value_or(0)))();
  } catch (const std::exception& error) {
    constexpr std::string_view id = "gpu-busy: ";
    const std::string what = error.what();
    files.answer("gpu-busy", "on node " + node_name() + ", " +
                                 what.substr(starts_with(what, id) ? id.size() : 0));
  }
  return 0;
}

}  // namespace gpuguard
