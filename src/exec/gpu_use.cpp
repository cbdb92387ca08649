#include "exec/gpu_use.hpp"

#include <algorithm>
#include <numeric>

#include "admit/measurements.hpp"
#include "exec/journal.hpp"
#include "schedule/terms.hpp"
#include "util/processes.hpp"

namespace gpuguard {

GpuUse::GpuUse(const Job& job, const Command& command, const Run& run, GpuMonitor& monitor,
               const Conditions& conditions, const Outpost* outpost)
    : job_(job),
      command_(command),
      run_(run),
      conditions_(conditions),
      outpost_(outpost),
      machine_{run.devices,
               run.settings,
               monitor,
               run.directory + "/claims",
               run.cores,
               run.driver,
               [&run](const Notice& notice) { note(run, notice); }},
      counter_(command.uses_cuda_tool || command.may_leave_host ? "" : run.counter, run.devices),
      measured_(outpost ? outpost->measured
                        : MeasurementStore(run.measurements)
                              .find(job, run.devices.at(job.placement.choices.at(0).at(0)).kind())),
      demands_(find_demands()),
      clients_(mps_clients(job, command, run,
                           conditions.outside_mps ||
                               (measured_ && (measured_->mps == Measurement::Mps::is_unsupported ||
                                              (measured_->mps == Measurement::Mps::has_faulted &&
                                               measured_->is_current))))),
      mps_(run, clients_ > 0),
      admission_(
          machine_, counter_, find_terms(),
          {[this](const Shortage& shortage) { note_shortage(shortage); }, [this] { note_growth(); },
           [this] {
             if (outpost_) outpost_->on_news();
           }}),
      history_(machine_, admission_.claimant()) {}

Recourse GpuUse::recourse() const {
  return {counter_.block() != nullptr, job_.may_rerun,
          !job_.limits.is_clock_foreign && (!outpost_ || outpost_->may_wait_alone)};
}

std::vector<Demand> GpuUse::find_demands() const {
  std::vector<Demand> demands;
  for (const Positions& choices : job_.placement.choices) {
    const Device& device = run_.devices.at(choices.at(0));
    const bool is_dealt = job_.placement.binding == Placement::Binding::narrow;
    demands.push_back(demand_on(job_.needs, measured_ ? &*measured_ : nullptr, recourse(),
                                is_dealt ? static_cast<int>(demands.size()) : 0, device,
                                context_cost(device, run_.settings)));
  }
  return demands;
}

Terms GpuUse::find_terms() {
  // A site's server keeps everyone else off the card, so the nearest thing is to be its only
  // client.
  const bool is_kept_in_mps = run_.is_mps_forced && !job_.needs.mps;
  why_alone_ = conditions_.alone ? "rerun" : is_kept_in_mps ? "no-mps" : demands_[0].why_alone;
  if (is_kept_in_mps) {
    note(run_, {"gpu-mps-unavoidable", job_.name,
                "has NO_MPS, but a site's MPS server holds the card in exclusive mode, so it ran "
                "as that server's only guarded client"});
  }
  // Nothing would put it right if it met a neighbour on a device that it was not expected to use.
  const bool needs_all = why_alone_ == "unknown-limit" && !demands_[0].is_alone_at_first_use;
  Terms terms = conditions_.alone || is_kept_in_mps || needs_all
                    ? terms_for_running_alone(job_, demands_, run_.devices, run_.settings)
                    : terms_for(job_, demands_, recourse(), run_.devices, run_.settings);
  terms.is_sampled_at_exit =
      !demands_[0].is_measured || measured_->overhead == 0 || terms.limit > 0 || outpost_;
  Claim& claim = terms.claim;
  claim.pid = outpost_ ? outpost_->ancestor : getpid();
  claim.run = hash_text(run_.directory);
  claim.tree = run_.build_directory;
  claim.bars_empty = conditions_.bars_empty;
  claim.since = wall_seconds();
  claim.clients = mps_.is_active() ? clients_ : 0;
  // Ranks spin as they wait for each other. A run of few jobs keeps them within its cores by
  // itself.
  const bool may_crowd = command_.mpiexec && !command_.may_leave_host && job_.needs.ranks > 1 &&
                         run_.jobs > run_.cores && !job_.limits.is_clock_foreign;
  claim.cores = may_crowd ? job_.needs.ranks : 0;
  return terms;
}

bool GpuUse::try_to_start() {
  const std::optional<Positions> given = admission_.try_to_start();
  if (!given) return false;
  const Placement& placement = job_.placement;
  given_ = *given;
  order_ = order_of_devices(placement, given_, run_.devices);
  enter_mps();
  // A private MPS server renumbers devices, and a test's own CUDA_DEVICE_ORDER does too.
  const bool must_name = order_ != placement.visible || mps_.is_private() ||
                         placement.binding == Placement::Binding::narrow;
  if (must_name && placement.binding != Placement::Binding::none) {
    Strings names;
    for (const Position position : order_) {
      const Device& device = run_.devices[position];
      names.push_back(device.source == Source::described ? device.token : device.id);
    }
    set_environment("CUDA_VISIBLE_DEVICES", join(names, ","));
  }
  if (demands_[0].declared > 0 && run_.settings.is_on("ENFORCE", false)) {
    const bool is_per_rank = job_.needs.memory && !job_.needs.memory->percent;
    mps_.limit_memory(tolerated(demands_[0].declared / (is_per_rank ? job_.needs.ranks_on(0) : 1)),
                      order_.size());
  }
  started_at_ = monotonic_seconds();
  sample_at_ = started_at_ + (demands_[0].is_measured ? 0.2 : counter_.block() ? 0.05 : 0.02);
  return true;
}

void GpuUse::attend() {
  admission_.serve();
  note_shrinking();
  if (monotonic_seconds() < sample_at_) return;
  note_mps();
  // NVML's answers compete with the making of contexts, so it is asked often only while it is the
  // sole source of a first measurement. A process can reach the driver without meeting the counter.
  const double unseen_since = std::max(started_at_, admission_.sampled_at());
  if (const std::vector<int> starters = counter_.starters();
      starters.size() == 1 && monotonic_seconds() < unseen_since + 2 &&
      is_only_descendant(starters[0], getpid())) {
    sample_at_ = monotonic_seconds() + 0.05;
    return;
  }
  // Where pids do not match, one rank's unfinished call makes the others' contexts look smaller.
  const Usage& usage = admission_.usage();
  const bool needs_calm =
      !demands_[0].is_measured && usage.relies_on_being_alone() && counter_.processes().size() > 1;
  const bool is_counting = !counter_.processes().empty() && !usage.has_uncounted() && !needs_calm;
  // The first context brings a sample of its own.
  sample_at_ = unseen_since + 0.5;
  if (is_counting && monotonic_seconds() < sample_at_) return;
  admission_.sample();
  note_shrinking();
  if (has_used_gpu() || !counter_.block())
    history_.glance(fullest(), admission_.usage().now(fullest()));

  const double age = monotonic_seconds() - started_at_;
  const bool is_blind = !counter_.block() || admission_.usage().has_uncounted();
  double interval = is_blind ? 0.02 : std::clamp(age / 2, 0.05, 0.2);
  if (demands_[0].is_measured) interval = 0.2;
  if (is_counting) interval = std::clamp(age / 2, 0.5, 2.0);
  if (run_.devices[given_[0]].source == Source::described) interval = 1;
  sample_at_ = monotonic_seconds() + interval;
}

void GpuUse::note_shortage(const Shortage& shortage) {
  shortage_ = shortage;
  was_starved_by_tests_ |= shortage.is_due_to_tests;
  history_.note_refusal(shortage.position, admission_.usage().now(shortage.position));
  if (outpost_) outpost_->on_news();
}

std::int64_t GpuUse::finished_calls() const {
  std::int64_t calls = 0;
  for (const CounterBlock::Process* process : counter_.processes()) calls += process->calls;
  return calls;
}

// The journal has no place for another host's devices.
void GpuUse::note_growth() {
  if (outpost_) return;
  Record event = test_event("grow", job_.name, getpid());
  describe_claim(event);
  note_event(run_, event);
}

void GpuUse::note_shrinking() {
  Mib total = 0;
  for (const Claim::Part& part : admission_.claimant().claim().parts) total += part.held;
  if (total >= noted_total_) return;
  Record event = test_event("shrink", job_.name, getpid());
  describe_sizes(event);
  note_event(run_, event);
}

void GpuUse::describe_sizes(Record& event) {
  Claimant& claimant = admission_.claimant();
  std::vector<std::int64_t> positions;
  std::vector<Mib> sizes;
  for (Position i = 0; i < run_.devices.size(); ++i) {
    if (claimant.held(i) == 0 && (claimant.claim().holds_memory() || i != given_[0])) continue;
    positions.push_back(static_cast<std::int64_t>(i));
    sizes.push_back(claimant.held(i));
  }
  event.set_list("devices", positions).set_list("shares", sizes);
  noted_total_ = std::accumulate(sizes.begin(), sizes.end(), Mib{0});
}

void GpuUse::describe_claim(Record& event) {
  describe_sizes(event);
  const Claim& claim = admission_.claimant().claim();
  const bool is_alone = claim.alone && claim.holds_memory();
  event.set("declared", demands_[0].declared).set("alone", is_alone);
  event.set("unknown", demands_[0].is_unknown).set("why_alone", is_alone ? why_alone_ : "");
  event.set_seconds("waited", admission_.waited() - noted_wait_);
  noted_wait_ = admission_.waited();
}

void GpuUse::describe_end(Record& event) const {
  event.set("peak", peak().value_or(0)).set_list("processes", admission_.usage().processes());
  event.set_list("faults", mps_.faults());
  std::vector<Mib> peaks;
  for (Position i = 0; peak() && i < run_.devices.size(); ++i) peaks.push_back(peak_on(i));
  event.set_list("peaks", peaks);
  event.set("unsized_pool", admission_.usage().is_pool() && demands_[0].pool == 0);
}

Mib GpuUse::peak_on(Position position) const {
  // Only a first run pauses at its exit to have its contexts measured.
  const Mib overhead = demands_[0].is_measured ? measured_->overhead : 0;
  return admission_.usage().peak(position, context_cost(run_.devices[position], run_.settings),
                                 overhead);
}

Position GpuUse::fullest() const {
  Position found = given_.at(0);
  for (Position i = 0; i < run_.devices.size(); ++i) {
    if (peak_on(i) > peak_on(found)) found = i;
  }
  return found;
}

std::optional<Mib> GpuUse::peak() const {
  if (!admission_.usage().saw()) return std::nullopt;
  return peak_on(fullest());
}

Mib GpuUse::proven_peak() const {
  return std::max(admission_.usage().peak(fullest()), admission_.over_limit());
}

void GpuUse::release(bool was_killed, const std::vector<int>& survivors) {
  const std::vector<std::int64_t> pids = admission_.usage().processes();
  const auto is_held = [&](Position position) {
    const std::vector<GpuProcess> holders = machine_.monitor.processes(run_.devices[position]);
    return std::any_of(holders.begin(), holders.end(), [&](const GpuProcess& holder) {
      return std::count(pids.begin(), pids.end(), holder.pid) > 0 && !is_running(holder.pid);
    });
  };
  const double deadline = monotonic_seconds() + 10;
  while (was_killed && !pids.empty() && monotonic_seconds() < deadline &&
         std::any_of(order_.begin(), order_.end(), is_held))
    sleep_seconds(0.01);
  admission_.release(survivors);
}

}  // namespace gpuguard
