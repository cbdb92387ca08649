// What an attempt's GPUs tell of it: whether it is void, why it failed, and how large it is.
#include <algorithm>

#include "admit/measurements.hpp"
#include "exec/gpu_use.hpp"
#include "schedule/placement.hpp"

namespace gpuguard {
namespace {

constexpr int dynamic_parallelism_under_mps = 811;

}  // namespace

bool tells_of_shortage(const Clues& clues, const Job& job, bool has_used_gpu) {
  return clues.has(Clue::gpu_memory) ||
         (clues.mentions_full_gpu && (job.is_gpu_test || has_used_gpu)) ||
         (clues.has(Clue::some_memory) && has_used_gpu);
}

bool GpuUse::is_unseen() const {
  const Usage& usage = admission_.usage();
  return usage.processes().empty() || usage.has_uncounted() || !counter_.block();
}

bool GpuUse::has_had_company() const {
  const Usage& usage = admission_.usage();
  for (Position i = 0; i < run_.devices.size(); ++i) {
    const bool is_used = usage.peak(i, 1) > 0 || (i == given_[0] && !has_used_gpu());
    if (is_used && usage.has_had_company(i)) return true;
  }
  return false;
}

bool GpuUse::was_moved() const {
  return job_.placement.binding == Placement::Binding::rotate &&
         !are_alike(run_.devices[given_[0]], run_.devices[job_.placement.home]);
}

std::optional<Evidence> GpuUse::evidence() const {
  if (admission_.must_stop())
    return Evidence{false, "every test on its GPU was waiting for more memory, and it gave way"};
  if (was_starved_by_tests_)
    return Evidence{false, "the driver refused it memory while other tests held some"};
  if (was_moved() && (admission_.has_outgrown() || shortage_))
    return Evidence{false, "it outgrew the size by which it was given another kind of GPU"};
  // Its claim may rest on a measurement that was itself made on the larger card.
  if (was_moved() && proven_peak() > run_.devices[job_.placement.home].free)
    return Evidence{false, "it took more of another kind of GPU than the first has free"};
  if (was_moved() && counter_.block() && counter_.block()->is_pool && demands_[0].pool == 0)
    return Evidence{false, "it sized itself by another kind of GPU than the first"};
  return evidence_of_mps();
}

std::optional<Evidence> GpuUse::evidence_at_end(bool has_passed, const Clues& clues) {
  note_mps();
  if (auto found = evidence()) return found;
  if (auto found = evidence_of_mps_at_end(clues)) return found;
  if (is_unseen() && run_.devices[given_[0]].source != Source::described &&
      (!has_passed || tells_of_shortage(clues, job_, has_used_gpu())))
    admission_.sample();
  return evidence_of_sharing(has_passed, tells_of_shortage(clues, job_, has_used_gpu()));
}

std::optional<Evidence> GpuUse::evidence_of_sharing(bool has_passed, bool has_printed_shortage) {
  if (was_moved() && !has_passed && admission_.has_read_memory())
    return Evidence{false, "it read the size of another kind of GPU than the first, and failed"};
  if (!is_unseen() || (!has_printed_shortage && (has_passed || !has_used_gpu())))
    return std::nullopt;
  if (run_.devices[given_[0]].source == Source::described) return std::nullopt;
  if (has_printed_shortage && admission_.may_have_had_company()) {
    return Evidence{false, "it printed an out-of-memory error while other tests were on its GPU"};
  }
  if (has_passed || !has_had_company()) return std::nullopt;
  const CardState card = history_.worst(fullest(), proven_peak());
  if (!card.free || *card.free > std::max(card.context, card.total / 10)) return std::nullopt;
  return Evidence{false, "it failed on a full GPU that it shared with other tests"};
}

std::optional<Evidence> GpuUse::evidence_of_slowing() const {
  const bool may_have_used_gpu = has_used_gpu() || !admission_.usage().saw();
  if (!may_have_used_gpu || !has_had_company()) return std::nullopt;
  return Evidence{false, "it ran out of time, still making progress, on a GPU that it shared"};
}

Strings GpuUse::describe_cards() {
  Strings lines;
  for (const Position position : order_) {
    const Device& device = run_.devices[position];
    const Mib held = admission_.usage().now(position);
    if (device.source != Source::nvml || (held == 0 && position != given_[0])) continue;
    const auto busy = machine_.monitor.utilization(device);
    const auto free = machine_.monitor.free_memory(device);
    lines.push_back(device.label() + ": " + (busy ? std::to_string(*busy) + "% busy, " : "") +
                    (free ? mib_text(*free) + " free, " : "") + mib_text(held) +
                    " held by this test");
  }
  return lines;
}

void GpuUse::describe(Circumstances& circumstances) {
  if (command_.may_leave_host && !has_used_gpu())
    return;  // this card says nothing of another host's
  const Usage& usage = admission_.usage();
  circumstances.visible_gpus = static_cast<int>(order_.size());
  circumstances.card = history_.worst(fullest(), usage.peak(fullest()));
  if (admission_.was_let_fail()) {
    circumstances.why_not_waited =
        "every test on the GPU was waiting for more memory, and none of them may be run again";
  }
  const CounterBlock* block = counter_.block();
  if (!block) return;
  if (block->process_count == 0) {
    circumstances.started_cuda = has_used_gpu();
    return;
  }
  DriverAnswers& answers = circumstances.driver.emplace();
  answers.out_of_memory = shortage_.has_value();
  answers.refused = shortage_ ? shortage_->size : 0;
  answers.is_pool = block->is_pool;
  answers.enforced_budget = admission_.over_limit() > 0 ? demands_[0].declared : 0;
  answers.is_limit_a_pool = demands_[0].pool > 0;
  answers.load_error = block->load_error;
  answers.fault = block->fault;
  answers.mps_error = block->mps_error;
  answers.is_unavailable = block->is_unavailable;
  answers.heap = to_mib(block->heap);
}

std::optional<Consumption> GpuUse::consumption() const {
  const Usage& usage = admission_.usage();
  const Demand& demand = demands_[0];
  // Ranks on other hosts cannot be seen from here.
  if (!usage.saw() || (!has_used_gpu() && command_.may_leave_host)) return std::nullopt;
  const bool is_limited = admission_.over_limit() > 0 && demand.pool == 0;
  Measurement measurement = blank_measurement(job_, run_.devices[given_[0]].kind());
  measurement.peak = std::max(peak_on(fullest()), is_limited ? admission_.over_limit() : 0);
  measurement.overhead =
      std::max(usage.most_overhead(fullest()), demand.is_measured ? measured_->overhead : 0);
  measurement.declared = demand.declared;
  measurement.is_budgeted = demand.declared > 0 && !job_.needs.memory;
  for (size_t i = 0; i < order_.size(); ++i) {
    if (peak_on(order_[i]) > 0) measurement.gpus = static_cast<int>(i) + 1;
  }
  measurement.programs = join(usage.programs(), "\n");
  measurement.pool = usage.is_pool();
  measurement.is_uncounted = usage.has_uncounted();
  if (mps_.is_private() && is_mps_culprit()) measurement.mps = Measurement::Mps::has_faulted;
  if (counter_.block() && counter_.block()->mps_error == dynamic_parallelism_under_mps)
    measurement.mps = Measurement::Mps::is_unsupported;

  Consumption taken;
  taken.measurement = measurement;
  taken.proven = proven_peak();
  taken.is_limited = is_limited;
  taken.was_denied = is_limited || (shortage_ && !measurement.pool);
  // A test that has gone around the counter before may have done so too briefly to be seen.
  const bool may_have_hidden = measured_ && measured_->is_uncounted && usage.processes().empty();
  taken.is_exact = counter_.block() && !usage.has_uncounted() && !may_have_hidden;
  taken.is_sized_pool = demand.pool > 0;
  return taken;
}

}  // namespace gpuguard
