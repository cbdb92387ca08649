// The two means by which a test's contexts are made sooner.
#pragma once

#include <optional>

#include "model/command.hpp"
#include "model/job.hpp"
#include "model/measurement.hpp"

namespace gpuguard {

// How many work queues a first attempt that is counted, outside MPS, may be given.
int find_work_queues(const Job& job, const Command& command,
                     const std::optional<Measurement>& measured);

// How many processes make a context on a card at once, as far as this test's are concerned. 0: they
// do not queue.
int find_contexts_at_once(const Job& job, bool is_mps_client);

}  // namespace gpuguard
