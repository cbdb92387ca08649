#include "exec/consumption.hpp"

#include "admit/measurements.hpp"
#include "exec/journal.hpp"

namespace gpuguard {

std::string record_consumption(const Consumption& taken, std::optional<Verdict> verdict,
                               const Job& job, const Run& run) {
  Measurement measurement = taken.measurement;
  measurement.complete = verdict == Verdict::passed && !taken.was_denied;
  const bool is_whole =
      verdict && verdict != Verdict::failed && !taken.was_denied && taken.is_exact;
  MeasurementStore(run.measurements)
      .record(measurement,
              is_whole ? MeasurementStore::Worth::whole : MeasurementStore::Worth::lower_bound);

  if (!verdict || taken.is_sized_pool) return "";
  if (!job.needs.declared && job.needs.budget && job.needs.budget->is_none() &&
      measurement.peak > 0) {
    note(run, {"gpu-over-budget", job.name,
               "took " + mib_text(measurement.peak) + ", and its budget says that it uses no GPU"});
  }
  if (measurement.declared == 0 || taken.proven <= tolerated(measurement.declared)) return "";
  std::string figures = std::string(taken.is_limited ? "was refused " : "took ") +
                        mib_text(taken.proven) + ", and its budget is " +
                        mib_text(measurement.declared) + ", contexts included";
  note(run, {"gpu-over-budget", job.name, figures});
  return figures;
}

}  // namespace gpuguard
