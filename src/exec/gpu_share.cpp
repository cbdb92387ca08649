#include "exec/gpu_share.hpp"

#include <algorithm>

#include "admit/measurements.hpp"
#include "admit/outcome.hpp"
#include "model/command.hpp"
#include "util/processes.hpp"

namespace gpuguard {

GpuShare::GpuShare(const Ticket& ticket, const Run& run, const Strings& command)
    : ticket_(ticket),
      run_(run),
      may_leave_host_(may_leave_host(command)),
      reservation_(ticket, run, monitor_),
      mps_(run, ticket, command),
      witness_(monitor_, reservation_, run.settings) {
  Strings tokens;
  for (const std::int64_t position : ticket.devices) {
    devices_.push_back(run.devices.at(position));
    tokens.push_back(mps_.is_active() ? devices_.back().id : devices_.back().token);
  }
  if (!ticket.watch_only) waited_ = reservation_.acquire();
  if (ticket.bind) set_environment("CUDA_VISIBLE_DEVICES", join(tokens, ","));
  counting_ = std::make_unique<Counting>(run, command);
  if (tally()) {
    const bool enforce = run.settings.is_on("ENFORCE", false);
    tally()->limit = enforce ? tolerated(ticket.declared) * ticket.spread << 20 : 0;
    tally()->must_wait = ticket.watch_only;
    tally()->wants_samples = !ticket.is_measured || ticket.watch_only || tally()->limit > 0;
  }
  meter_ = std::make_unique<Meter>(devices_, ticket.spread, is_alone(),
                                   context_cost(devices_[0], run.settings), monitor_, tally());
}

// Only a first run pauses to have its contexts measured. A later one may catch them half made.
Mib GpuShare::peak() const {
  const bool saw_contexts = !tally() || tally()->wants_samples || tally()->most_contexts == 0;
  return saw_contexts ? meter_->peak() : std::max(meter_->held_peak(), ticket_.known);
}

// NVML queries compete with the making of contexts, so ask often only while they are the sole
// source of a first measurement. A process can reach the driver without meeting the counter.
double GpuShare::sampling_interval() const {
  if (devices_[0].source == Source::described) return 1;
  if (tally() && tally()->used > 0) return 0.5;
  return ticket_.is_measured ? 0.2 : 0.02;
}

void GpuShare::sample() {
  if (tally() && tally()->must_wait && tally()->used > 0) {
    reservation_.acquire();
    tally()->must_wait = false;
  }
  // A process that was refused memory stands still until the sample is done.
  meter_->sample([&] {
    const int refusals = tally() ? tally()->refusals.load() : 0;
    if (std::exchange(refusals_seen_, refusals) != refusals) {
      witness_.note_refusal(devices_, meter_->now());
    } else {
      witness_.glance(devices_, meter_->now());
    }
  });
  reservation_.publish(meter_->now());
}

std::int64_t GpuShare::finished_calls() const {
  std::int64_t calls = 0;
  for (int i = 0; tally() && i < std::min(tally()->used.load(), Tally::capacity); ++i)
    calls += tally()->processes[i].calls;
  return calls;
}

Strings GpuShare::describe_use() {
  Strings lines;
  for (const Device& device : devices_) {
    if (device.source != Source::nvml) continue;
    const auto busy = monitor_.utilization(device);
    const auto free = monitor_.free_memory(device);
    lines.push_back(device.label() + ": " + (busy ? std::to_string(*busy) + "% busy, " : "") +
                    (free ? mib_text(*free) + " free, " : "") + mib_text(meter_->now()) +
                    " held by this test");
  }
  return lines;
}

void GpuShare::testify(Circumstances& circumstances) {
  if (may_leave_host_ && meter_->peak() == 0) return;  // this card says nothing of another host's
  circumstances.card = witness_.testify(devices_, meter_->held_peak());
  if (!tally()) return;
  if (tally()->used == 0) {
    circumstances.started_cuda = meter_->peak() > 0;
    return;
  }
  DriverAnswers& answers = circumstances.driver.emplace();
  answers.out_of_memory = tally()->failed;
  answers.refused = (tally()->last_refused + 1048575) >> 20;
  answers.is_pool = tally()->sized_by_free_memory;
  answers.enforced_budget = tally()->refused > 0 ? ticket_.declared : 0;
  answers.load_error = tally()->load_error;
  answers.fault = tally()->fault;
  answers.is_unavailable = tally()->is_unavailable;
  answers.heap = (tally()->heap + 1048575) >> 20;
}

std::string GpuShare::record(bool succeeded) {
  // Ranks on other hosts cannot be seen from here.
  if (!meter_->saw() || (meter_->peak() == 0 && may_leave_host_)) return "";
  return record_measurement(ticket_, run_, *meter_, tally(), succeeded);
}

void GpuShare::release(bool was_killed) {
  const std::vector<std::int64_t> pids = meter_->processes();
  const auto is_held = [&](const Device& device) {
    const std::vector<GpuProcess> holders = monitor_.processes(device);
    return std::any_of(holders.begin(), holders.end(), [&](const GpuProcess& holder) {
      return std::count(pids.begin(), pids.end(), holder.pid) > 0 && !is_running(holder.pid);
    });
  };
  const double deadline = monotonic_seconds() + 10;
  while (was_killed && monotonic_seconds() < deadline &&
         std::any_of(devices_.begin(), devices_.end(), is_held))
    sleep_seconds(0.01);
  reservation_.release();
}

}  // namespace gpuguard
