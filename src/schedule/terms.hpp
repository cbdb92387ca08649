#pragma once

#include "admit/admission.hpp"
#include "schedule/placement.hpp"

namespace gpuguard {

// What a job asks of the ledger, given a demand for each of its placement's choices. The claim's
// owner is left for the caller to fill in.
Terms terms_for(const Job& job, const std::vector<Demand>& demands, Recourse recourse,
                const std::vector<Device>& devices, const Settings& settings);

// The same for a run with no other test beside it, on any device that it could use.
Terms terms_for_running_alone(const Job& job, const std::vector<Demand>& demands,
                              const std::vector<Device>& devices, const Settings& settings);

}  // namespace gpuguard
