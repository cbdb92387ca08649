#include "exec/gpu_host.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "admit/deadlock.hpp"
#include "admit/measurements.hpp"
#include "admit/precedents.hpp"
#include "exec/context_terms.hpp"
#include "exec/journal.hpp"
#include "exec/mpi.hpp"
#include "exec/setup.hpp"
#include "link/counter_record.hpp"
#include "schedule/placement.hpp"
#include "util/processes.hpp"
#include "util/ranges.hpp"

namespace gpuguard {
namespace {

constexpr int dynamic_parallelism_under_mps = 811;
// A wait for memory that a test's own clock may notice, and one after which a later kill is
// suspect.
constexpr double noticeable_wait = 1;
constexpr double shortest_own_limit = 0.5;

std::optional<Measurement> measurement_of(const Job& job, const Run& run) {
  const Device& first = run.devices.at(job.placement.choices.at(0).at(0));
  return MeasurementStore(run.measurements).find(job, first.kind());
}

bool is_unfit_for_mps(const std::optional<Measurement>& measured) {
  return measured && (measured->mps == Measurement::Mps::is_unsupported ||
                      (measured->mps == Measurement::Mps::has_faulted && measured->is_current));
}

}  // namespace

GpuHost::GpuHost(const Job& job, const Command& command, const Run& run, GpuMonitor& monitor,
                 const Conditions& conditions, const NodeSetting* node)
    : job_(job),
      command_(command),
      run_(run),
      conditions_(conditions),
      node_(node),
      machine_{run.devices,
               run.settings,
               monitor,
               run.directory,
               node ? 0 : run.owner,
               run.driver,
               [&run](const Notice& notice) { note(run, notice); }},
      counter_(is_counted(command, run) ? run.counter : "", run.devices),
      driver_log_(command.may_leave_host ? 0 : run.driver),
      measured_(node ? node->measured : measurement_of(job, run)),
      admission_(set_up_admission(job, command, run, conditions, measured_,
                                  counter_.block() != nullptr, node)),
      mps_(run, counter_,
           mps_clients(job, command, run, conditions.is_rerun() || is_unfit_for_mps(measured_))),
      gate_(machine_, counter_, admission_.policy, admission_.blank_claim,
            admission_.demand.is_measured),
      history_(machine_, gate_) {
  reports_.resize(1);
  const bool is_limited = admission_.demand.pool > 0 || run.settings.is_on("ENFORCE", false);
  // A test can still pass without a node's keeper, but not without its launcher.
  if (!node && !job_.may_leave_processes()) counter_.hold_lifeline();
  if (counter_.block())
    counter_.block()->asks_at_exit = known_overhead() == 0 || is_limited || node;
  Gate::Surroundings& surroundings = gate_.surroundings();
  surroundings.clients = mps_.clients();
  if (node) surroundings.on_leaving = node->on_news;
  surroundings.on_shortage = [this](const Shortage& shortage) {
    shortage_ = shortage;
    was_refused_for_tests_ |= shortage.is_due_to_tests;
    history_.note_refusal(shortage.position);
    if (node_) node_->on_news();
  };
}

// ---- Before it starts ----

void GpuHost::set_up_environment() {
  const Placement& placement = job_.placement;
  order_ = order_of_devices(placement, given(), run_.devices);
  // A test that may use no GPU does not wait for the server, and nor does one whose clock runs on.
  mps_.enter(job_.is_gpu_test, job_.limits.is_clock_foreign);
  gate_.surroundings().clients = mps_.clients();
  if (run_.settings.is_on("TURNS", true))
    counter_.take_turns(Ledger::path(run_.settings), find_contexts_at_once(job_, mps_.is_active()));
  // MPS has its own number of queues. Only the counter would see that a test has outgrown its
  // budget, and only a second attempt would put that right.
  if (!mps_.is_active() && !node_ && counter_.block() && !conditions_.is_rerun())
    work_queues_ = find_work_queues(job_, command_, measured_);
  if (work_queues_ < usual_work_queues)
    set_environment(work_queues_variable, std::to_string(work_queues_));
  if (CounterBlock* block = counter_.block())
    block->work_queues = std::atoi(environment(work_queues_variable).value_or("").c_str());
  const Daemon daemon = mps_.is_private()                            ? Daemon::runs_own
                        : run_.mps == Mps::site && !mps_.is_active() ? Daemon::bypassed
                                                                     : Daemon::as_planned;
  if (const auto mask = device_mask(placement, order_, run_.devices, daemon))
    set_environment("CUDA_VISIBLE_DEVICES", *mask);
  if (admission_.demand.declared > 0 && run_.settings.is_on("ENFORCE", false)) {
    const bool is_per_rank = job_.needs.memory && !job_.needs.memory->percent;
    mps_.limit_memory(
        tolerated(admission_.demand.declared / (is_per_rank ? job_.needs.ranks_on(0) : 1)),
        order_.size());
  }
}

bool GpuHost::try_to_admit() {
  gate_.attend();
  if (gate_.has_started()) {
    set_up_environment();
    uncharged_at_start_ = gate_.uncharged();
  }
  update_report();
  return gate_.has_started();
}

Strings GpuHost::command_for(const Command& command) {
  claim_for_command_ = gate_.lookout().posting()->hand_down();
  const Needs& needs = job_.needs;
  const bool deals_ranks = job_.placement.binding == Placement::Binding::narrow && needs.gpus > 1 &&
                           needs.ranks >= needs.gpus;
  return with_rank_step(command, run_, deals_ranks);
}

// ---- While it runs ----

void GpuHost::attend() {
  claim_for_command_ = Descriptor();
  gate_.attend();
  mps_.attend();
  if (!gate_.is_waiting() && (has_used_gpu() || !counter_.block())) history_.glance(fullest());
  update_report();
}

void GpuHost::note_interrupt(bool is_coming) {
  if (is_coming) mps_.end_contexts(false);
  if (is_coming || !job_.is_interactive) gate_.turn_down_requests();
}

void GpuHost::update_report() {
  HostReport& report = reports_[0];
  const Claim& claim = gate_.state().claim;
  // A wait to make a context, or for a server that is held back, is no silence of the test's.
  report.progress = gate_.finished_calls() +
                    std::llround(1000 * (counter_.seconds_queued() + gate_.seconds_held()));
  report.uncharged = uncharged();
  report.wait = !gate_.is_waiting()                ? HostReport::Wait::none
                : claim.wait != Claim::Wait::tests ? HostReport::Wait::for_others
                : is_behind_waiters(claim, gate_.lookout().others())
                    ? HostReport::Wait::for_tests_that_wait
                    : HostReport::Wait::for_tests;
  report.wait_reason = gate_.describe_wait();
  report.has_given_up = gate_.has_given_up();
  if (!gate_.has_started()) return;
  report.disturbances = find_disturbances();

  ClaimSummary& summary = report.claim.emplace();
  for (Position i = 0; i < run_.devices.size(); ++i) {
    const Mib held = claim.part(memory_of(run_.devices[i].id)).held;
    if (held == 0 && (claim.has_memory() || i != given()[0])) continue;
    summary.devices.push_back(static_cast<std::int64_t>(i));
    summary.sizes.push_back(held);
  }
  summary.why_alone =
      claim.is_alone() && claim.has_memory() ? admission_.why_alone : WhyAlone::it_shares;
  summary.declared = admission_.demand.declared;
  summary.is_parked = claim.phase == Claim::Phase::parked;
  summary.waited = gate_.state().history.waited;
}

std::vector<Disturbance> GpuHost::find_disturbances() {
  std::vector<Disturbance> found;
  const auto add_if = [&](bool holds, Disturbance disturbance) {
    if (holds) found.push_back(disturbance);
  };
  const CounterBlock* block = counter_.block();
  const FailedCalls& failed = driver_log_.read();
  const bool has_had_company = gate_.lookout().has_had_company();
  // A process that goes around the counter may be too brief for NVML to show it.
  const bool is_unseen =
      usage().processes().empty() && (job_.is_gpu_test || failed.is_anything_logged);
  const bool is_uncounted = usage().has_uncounted() || (!block && has_used_gpu());
  const bool has_untold_refusal = failed.out_of_memory > (block ? block->refusals_told.load() : 0);
  const bool was_refused = was_refused_for_tests_ || (has_untold_refusal && has_had_company);

  add_if(gate_.parking().trouble() == Parking::Trouble::unsound, Disturbance::unsound);
  add_if(was_refused,
         gate_.state().history.gave_way ? Disturbance::gave_way : Disturbance::refused);
  const double held = gate_.seconds_held();
  const Meter::Kill kill = gate_.meter().kill();
  add_if(kill == Meter::Kill::as_it_waited && held > 0, Disturbance::cut_short);
  add_if(kill == Meter::Kill::as_it_ran && held >= shortest_own_limit, Disturbance::cut_short);
  add_if(held >= noticeable_wait, Disturbance::held);
  add_if(was_refused ? is_uncounted || is_unseen : is_uncounted && usage().has_had_company(),
         Disturbance::uncounted);
  // One that NVML has seen may have lost the log's variable along with the counter's. And Slurm may
  // end a node's keeper before it has read the log's last line.
  const bool may_be_unlogged =
      is_uncounted ? !failed.is_anything_logged : is_unseen && (!driver_log_.is_active() || node_);
  add_if(may_be_unlogged && has_had_company, Disturbance::unlogged);
  // Without that log, the same goes for the calls that the counter does not wrap.
  const bool has_unwatched_calls = is_unseen
                                       ? !failed.is_anything_logged
                                       : has_used_gpu() && !driver_log_.is_active() && !shortage_;
  add_if(has_unwatched_calls && has_had_company, Disturbance::unwatched);

  const Device& first = run_.devices[job_.placement.home];
  add_if(is_on_fuller_card_, Disturbance::fuller_card);
  if (job_.placement.binding == Placement::Binding::rotate &&
      !are_alike(run_.devices[given()[0]], first)) {
    const bool is_sized_by_card = block && block->is_pool && admission_.demand.pool == 0;
    add_if(has_used_gpu() || is_unseen, Disturbance::other_card);
    add_if(
        shortage_ || has_untold_refusal || is_sized_by_card || usage().peak(fullest()) > first.free,
        Disturbance::outgrew_other_card);
  }
  if (work_queues_ < usual_work_queues)
    add_if(counter_.record().most_streams() > work_queues_, Disturbance::fewer_queues);
  if (mps_.is_private()) {
    const bool is_client = has_used_gpu() || is_unseen || mps_.has_begun_cuda();
    add_if(is_client, Disturbance::private_mps);
    const DriverRecord record = counter_.record();
    add_if(failed.first_fault != 0 || record.fault() != 0 || record.mps_error() != 0,
           Disturbance::mps_fault);
    // An MPI launcher connects to the server too, as it looks for devices.
    add_if(mps_.is_lost() && (is_client || command_.mpiexec), Disturbance::mps_lost);
  }
  return found;
}

Strings GpuHost::describe_cards() {
  Strings lines;
  for (const Position position : order_) {
    const Device& device = run_.devices[position];
    const Mib held = usage().now(position);
    if (device.source != Source::nvml || (held == 0 && position != given()[0])) continue;
    const auto busy = machine_.monitor.utilization(device);
    const auto free = machine_.monitor.free_memory(device);
    lines.push_back(device.label() + ": " + (busy ? std::to_string(*busy) + "% busy, " : "") +
                    (free ? mib_text(*free) + " free, " : "") + mib_text(held) +
                    " held by this test");
  }
  return lines;
}

// ---- What it took ----

// Only a first run pauses at its exit to have its contexts measured. In a run that was not counted,
// they could not be told from its allocations.
Mib GpuHost::known_overhead() const {
  return admission_.demand.is_measured && !measured_->is_uncounted ? measured_->overhead : 0;
}

Mib GpuHost::peak_on(Position position) const {
  return usage().peak(position, context_cost(run_.devices[position], run_.settings),
                      known_overhead());
}

Position GpuHost::fullest() const {
  Position found = given().at(0);
  for (Position i = 0; i < run_.devices.size(); ++i) {
    if (peak_on(i) > peak_on(found)) found = i;
  }
  return found;
}

bool GpuHost::has_used_gpu() const {
  return !usage().processes().empty() || peak_on(fullest()) > 0;
}

std::optional<DriverAnswers> GpuHost::driver_answers() {
  const CounterBlock* block = counter_.block();
  if (!block || block->process_count == 0) return std::nullopt;
  DriverAnswers answers;
  answers.out_of_memory = shortage_.has_value();
  answers.refused = shortage_ ? shortage_->size : 0;
  answers.is_pool = block->is_pool;
  answers.enforced_budget = gate_.state().history.over_limit > 0 ? admission_.demand.declared : 0;
  answers.is_limit_a_pool = admission_.demand.pool > 0;
  answers.record = counter_.record();
  answers.heap = to_mib(block->heap);
  const FailedCalls& failed = driver_log_.read();
  answers.has_logged_refusal = failed.out_of_memory > 0;
  answers.lacked_host_memory = failed.lacked_host_memory;
  answers.lacked_address_space = failed.lacked_address_space;
  // A node knows nothing of the test's other nodes.
  answers.are_complete = driver_log_.is_active() && !usage().has_uncounted() && !node_;
  return answers;
}

std::optional<Consumption> GpuHost::consumption() const {
  const Demand& demand = admission_.demand;
  // Ranks on other hosts cannot be seen from here.
  if (!usage().saw() || (!has_used_gpu() && command_.may_leave_host)) return std::nullopt;
  const Mib over_limit = gate_.state().history.over_limit;
  Consumption taken;
  taken.is_limited = over_limit > 0 && demand.pool == 0;
  taken.is_sized_pool = demand.pool > 0;
  taken.proven = std::max(usage().peak(fullest()), over_limit);
  taken.was_denied = taken.is_limited || (shortage_ && !usage().is_pool());
  // A test that has gone around the counter before may have done so too briefly to be seen.
  const bool may_have_hidden = measured_ && measured_->is_uncounted && usage().processes().empty();
  taken.is_exact = counter_.block() && !usage().has_uncounted() && !may_have_hidden;

  Measurement& measurement = taken.measurement =
      blank_measurement(job_, run_.devices[given()[0]].kind());
  measurement.peak = std::max(peak_on(fullest()), taken.is_limited ? over_limit : 0);
  measurement.overhead = std::max(usage().most_overhead(fullest()), known_overhead());
  measurement.declared = demand.declared;
  measurement.is_budgeted = demand.declared > 0 && !job_.needs.memory;
  for (size_t i = 0; i < order_.size(); ++i) {
    if (peak_on(order_[i]) > 0) measurement.gpus = static_cast<int>(i) + 1;
  }
  measurement.programs = join(usage().programs(), "\n");
  measurement.pool = usage().is_pool();
  measurement.is_uncounted = usage().has_uncounted();

  // Under MPS a fault reaches every client. One outside it is surely the test's own.
  const DriverRecord record = counter_.record();
  const bool has_own_fault =
      mps_.is_active() ? mps_.blames(usage().processes()) : record.fault() != 0;
  measurement.streams = record.most_streams();
  if (has_own_fault || conditions_.has_failed_under_mps)
    measurement.mps = Measurement::Mps::has_faulted;
  if (record.mps_error() == dynamic_parallelism_under_mps)
    measurement.mps = Measurement::Mps::is_unsupported;
  return taken;
}

bool GpuHost::has_missed_first_cards_room() {
  const Placement& placement = job_.placement;
  const bool is_moved =
      placement.binding == Placement::Binding::rotate && given()[0] != placement.home;
  const bool has_room_mattered =
      shortage_ || driver_log_.read().out_of_memory > 0 || usage().is_pool();
  return is_moved && has_room_mattered && gate_.has_more_outsiders(given()[0], placement.home);
}

void GpuHost::conclude(bool has_failed, bool is_being_ended) {
  if (is_being_ended) mps_.check_server();
  gate_.meter().forget_the_dead();
  if (has_failed || driver_log_.read().out_of_memory > 0) gate_.refresh();
  is_on_fuller_card_ = has_failed && has_missed_first_cards_room();
  update_report();
  HostDetails& details = reports_[0].details = {};
  details.device = run_.devices[given()[0]];
  details.driver_version = run_.driver;
  details.has_used_gpu = has_used_gpu();
  if (usage().saw()) details.peak = peak_on(fullest());
  for (Position i = 0; details.peak && i < run_.devices.size(); ++i)
    details.peaks.push_back(peak_on(i));
  details.is_unsized_pool = usage().is_pool() && admission_.demand.pool == 0;
  details.processes = usage().processes();
  details.programs = usage().programs();
  details.mps_culprits = mps_.faults();
  details.consumption = consumption();
  // Where NVML's pids are not ours, a process that went around the counter shows only as a peak.
  if (details.consumption && details.consumption->is_exact &&
      (counter_.block()->process_count > 0 || details.peak == 0))
    details.use = read_memory_use(*counter_.block(), details.peaks);
  // This card says nothing of another host's.
  if (command_.may_leave_host && !has_used_gpu()) return;
  details.visible_gpus = static_cast<int>(order_.size());
  details.driver = driver_answers();
  details.started_cuda = details.driver || has_used_gpu() || !counter_.block();
  if (has_failed) details.card = history_.worst(fullest(), usage().peak(fullest()));
}

// A server may come to the GPU only after its test has ended, and the next plan must know of it.
void GpuHost::record_server() {
  if (peak_on(fullest()) <= recorded_server_peak_) return;
  recorded_server_peak_ = peak_on(fullest());
  if (std::optional<Consumption> taken = consumption()) {
    taken->measurement.leaves_server = true;
    MeasurementStore(run_.measurements)
        .record(taken->measurement, MeasurementStore::Worth::lower_bound);
  }
}

void GpuHost::release(bool was_killed, const std::vector<int>& survivors) {
  const std::vector<std::int64_t> pids = usage().processes();
  const auto is_held_by_the_dead = [&](Position position) {
    const std::vector<GpuProcess> holders = machine_.monitor.processes(run_.devices[position]);
    return has_any(holders, [&](const GpuProcess& holder) {
      return is_among(holder.pid, pids) && !is_running(holder.pid);
    });
  };
  if (was_killed && !pids.empty())
    wait_until([&] { return !has_any(order_, is_held_by_the_dead); }, 10, 0.01);

  if (gate_.has_started() && admission_.demand.size == 0 && has_used_gpu() && !shortage_)
    add_precedent(run_.directory, peak_on(fullest()), gate_.state().growth.longest_pause());
  if (survivors.empty()) return gate_.release();
  gate_.surroundings().on_serving_survivors = [this] { record_server(); };
  gate_.leave_to(survivors,
                 job_.leaves_servers ? Claim::Owner::fixture_server : Claim::Owner::leftover);
}

}  // namespace gpuguard
