#include <sys/wait.h>

#include <algorithm>
#include <cmath>

#include "diagnose/hang/watchdog.hpp"
#include "exec/gpu_use.hpp"
#include "exec/slurm/deadlock.hpp"
#include "exec/slurm/node.hpp"
#include "exec/slurm/node_plan.hpp"
#include "exec/slurm/step_files.hpp"
#include "gpu/slurm_allocation.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"

namespace gpuguard {
namespace {

// Slurm may send what is meant for the ranks to every process of the step.
sigset_t keepers_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal :
       {CounterBlock::request_signal, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&signals, signal);
  return signals;
}

class NodeKeeper {
 public:
  NodeKeeper(const StepFiles& files, int first_task)
      : files_(files),
        brief_(from_record<StepBrief>(files.read("job"))),
        daemon_(parent_of(first_task)),
        pids_{first_task} {
    report_.node = place_.node;
    report_.name = node_name();
  }

  void operator()() {
    std::vector<Inventory> seen;
    for (int task = 0; task < place_.tasks; ++task) {
      const std::string name = step_file("rank", place_.node, task);
      if (!await(name)) return;
      const Record rank = files_.read(name);
      pids_.push_back(static_cast<int>(rank.integer("pid")));
      seen.push_back(from_record<Inventory>(rank));
    }
    plan_ = plan_node(seen, brief_, run_on_node(brief_.run),
                      files_.path(step_file("driver", place_.node)));
    if (plan_.refusal)
      return files_.answer(plan_.refusal->id,
                           "on node " + report_.name + ", it " + plan_.refusal->reason);
    if (place_.node > 0 && !await(step_file("held", place_.node - 1))) return;
    if (!plan_.job.placement.visible.empty()) prepare_gpus();

    while (is_wanted()) {
      watch_for(Claimant::tick);
      if (std::exchange(answered_, orders_.inquiry) != orders_.inquiry) answer_inquiry();
    }
    if (gpu_ && is_admitted_) gpu_->attend();
    report_.has_ended = true;
    send_report(true);
    if (gpu_) gpu_->release(true, {});
  }

 private:
  bool is_wanted() const { return std::any_of(pids_.begin(), pids_.end(), is_running); }

  bool await(const std::string& name) const {
    return files_.await(name, HUGE_VAL, [&] { return is_wanted(); });
  }

  void prepare_gpus() {
    // Two tests that each had one node to themselves could wait for each other's.
    outpost_ = {daemon_, plan_.measured, place_.nodes == 1, [this] { send_report(true); }};
    monitor_.emplace(plan_.run.settings.probe_timeout());
    gpu_.emplace(plan_.job, command_, plan_.run, *monitor_, Conditions{brief_.is_alone, true},
                 &outpost_);
  }

  void admit_ranks() {
    RankSetup setup{getpid(), "", brief_.variables};
    if (const auto link = environment(CounterBlock::variable)) {
      setup.counter = plan_.run.counter;
      setup.variables.push_back(std::string(CounterBlock::variable) + "=" + *link);
    }
    const auto order = environment("CUDA_VISIBLE_DEVICES");
    if (order && plan_.job.placement.binding == Placement::Binding::rotate)
      setup.variables.push_back("CUDA_VISIBLE_DEVICES=" + *order);
    is_admitted_ = true;
    send_report(false);
    files_.write(step_file("held", place_.node), to_record(setup));
    if (place_.node + 1 == place_.nodes) files_.answer("", "");
  }

  void watch_for(double seconds) {
    if (!is_admitted_ && (!gpu_ || gpu_->try_to_start())) admit_ranks();
    const double patience = !gpu_ ? seconds : is_admitted_ ? gpu_->patience() : 0.01;
    const timespec pause{
        0, static_cast<long>(std::clamp(std::min(seconds, patience), 0.0, 0.9) * 1e9)};
    const sigset_t signals = keepers_signals();
    const int signal = sigtimedwait(&signals, nullptr, &pause);
    if (gpu_ && is_admitted_) {
      const bool is_told_to_end = signal == SIGINT || signal == SIGTERM || signal == SIGQUIT;
      if (is_told_to_end || (orders_.must_stand && gpu_->admission().must_stop()))
        gpu_->admission().turn_down_requests();
      gpu_->attend();
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (WIFSTOPPED(status)) resume_traced(pid, status >> 8);
    }
    if (monotonic_seconds() < talk_at_) return;
    talk_at_ = monotonic_seconds() + Claimant::tick;
    if (files_.has("orders") && !files_.try_to_read("orders", orders_)) return;
    if (gpu_ && place_.nodes > 1) follow_other_nodes();
    send_report(false);
  }

  void follow_other_nodes() {
    const auto has_another = [&](const std::vector<int>& nodes) {
      return std::any_of(nodes.begin(), nodes.end(), [&](int node) { return node != place_.node; });
    };
    Claimant& claimant = gpu_->admission().claimant();
    Claim& claim = claimant.claim();
    if (claim.precedence == 0 && files_.has("answer"))
      claim.precedence = precedence_of(brief_.started, claim.may_stop);
    const auto elsewhere = has_another(orders_.stalled)   ? Claim::Elsewhere::is_stalled
                           : has_another(orders_.waiting) ? Claim::Elsewhere::waits
                                                          : Claim::Elsewhere::runs;
    if (std::exchange(claim.elsewhere, elsewhere) != elsewhere) claimant.refresh();

    const auto patience = has_another(orders_.holding)
                              ? patience_across_nodes(claim, claimant.others())
                              : std::nullopt;
    if (!patience) free_at_ = monotonic_seconds();
    gpu_->admission().set_giving_way(patience && monotonic_seconds() > free_at_ + *patience);
  }

  void note_claim() {
    Admission& admission = gpu_->admission();
    const Claim& claim = admission.claimant().claim();
    const bool waits = admission.is_waiting() && !report_.has_ended;
    report_.holds_memory = claim.holds_memory() && !report_.has_ended;
    report_.wait_reason = waits ? admission.wait_reason() : "";
    report_.waits_for_tests = waits && !claim.is_stuck;
    report_.is_stalled = waits && is_stalled(claim, admission.claimant().others());
    report_.has_waited_too_long = waits && admission.has_waited_too_long();
    report_.waited = waits ? std::floor(admission.waited()) : admission.waited();
    if (!is_admitted_) return;
    report_.evidence = gpu_->evidence();
    report_.if_out_of_time = gpu_->evidence_of_slowing();
    report_.if_shortage_printed = gpu_->evidence_of_sharing(true, true);
    report_.has_used_gpu = gpu_->has_used_gpu();
    report_.peak = gpu_->peak().value_or(0);
    if (const auto taken = gpu_->consumption())
      report_.consumption = as_of_whole(*taken, plan_.job, brief_.job);
  }

  // These cost a look at every process, or a question to NVML.
  void note_details() {
    report_.progress = bytes_written(test_processes(daemon_)) + (gpu_ ? gpu_->finished_calls() : 0);
    const double now = monotonic_seconds();
    double interval = std::min((now - started_at_) / 2, 2.0);
    for (const double limit : {brief_.job.limits.seconds, plan_.run.settings.hang_timeout()}) {
      if (limit > 0) interval = std::min(interval, limit / 10);
    }
    details_at_ = now + std::max(interval, 0.2);
    if (!gpu_) return;
    report_.if_failed = gpu_->evidence_of_sharing(false, false);
    Circumstances circumstances;
    gpu_->describe(circumstances);
    report_.card = circumstances.card;
    report_.driver = circumstances.driver;
    report_.why_not_waited = circumstances.why_not_waited;
  }

  void send_report(bool is_urgent) {
    if (gpu_) note_claim();
    if (is_admitted_ && (is_urgent || monotonic_seconds() >= details_at_)) note_details();
    files_.update(step_file("report", place_.node), to_record(report_), sent_);
  }

  void answer_inquiry() {
    const StepOrders asked = orders_;
    if (asked.wants_stacks) {
      read_stacks(answer_.processes, asked.seconds, environment("PATH").value_or(""));
    } else {
      answer_.processes = survey_processes(daemon_, asked.seconds, [&](double seconds) {
        for (const double end = monotonic_seconds() + seconds; monotonic_seconds() < end;)
          watch_for(end - monotonic_seconds());
      });
      for (Activity& process : answer_.processes) process.node = report_.name;
      answer_.cards = gpu_ ? gpu_->describe_cards() : Strings();
      send_report(true);
    }
    std::string last;
    files_.update(step_file("seen", place_.node, asked.inquiry), to_record(answer_), last);
  }

  const StepFiles& files_;
  const TaskPlace place_;
  const StepBrief brief_;
  const int daemon_;  // slurmstepd, from which every rank here descends
  std::vector<int> pids_;
  NodePlan plan_;
  Command command_;
  Outpost outpost_;
  std::optional<GpuMonitor> monitor_;
  std::optional<GpuUse> gpu_;

  bool is_admitted_ = false;
  StepOrders orders_;
  NodeReport report_;
  std::string sent_;
  InquiryAnswer answer_;
  int answered_ = 0;
  double started_at_ = monotonic_seconds();
  double talk_at_ = 0;
  double details_at_ = started_at_ + 0.2;
  double free_at_ = started_at_;  // when it last had no reason to give way
};

}  // namespace

int keep_node(const Strings& arguments) {
  const sigset_t signals = keepers_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  // These are the first task's, and would make every rank's number look inherited.
  for (const char* name : {"SLURM_PROCID", "PMIX_RANK", "PMI_RANK"}) unsetenv(name);
  const StepFiles files(arguments.at(0));
  try {
    NodeKeeper(files, static_cast<int>(to_integer(arguments.at(1)).value_or(0)))();
  } catch (const std::exception& error) {
    files.answer("gpu-busy", "on node " + node_name() + ", " + error.what());
  }
  return 0;
}

}  // namespace gpuguard
