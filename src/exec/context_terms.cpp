#include "exec/context_terms.hpp"

#include "model/work_queues.hpp"
#include "util/system.hpp"
#include "util/text.hpp"

namespace gpuguard {

int find_work_queues(const Job& job, const Command& command,
                     const std::optional<Measurement>& measured) {
  const bool is_chosen =
      environment(work_queues_variable) || contains(join(command.words, " "), work_queues_variable);
  if (is_chosen) return usual_work_queues;
  const int budgeted = job.needs.budget ? job.needs.budget->queues : 0;
  const bool may_trust = (job.may_rerun && job.variant.empty()) || budgeted == usual_work_queues;
  return choose_work_queues(may_trust ? budgeted : 0, measured);
}

// With fewer, the driver is idle while they do the part of the work that needs no lock, which is
// larger under MPS. A wait cannot be taken off a clock that is not the launcher's.
int find_contexts_at_once(const Job& job, bool is_mps_client) {
  if (job.limits.is_clock_foreign) return 0;
  return is_mps_client ? 3 : 2;
}

}  // namespace gpuguard
