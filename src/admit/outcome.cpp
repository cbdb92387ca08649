#include "admit/outcome.hpp"

#include "admit/measurements.hpp"
#include "exec/summary.hpp"

namespace gpuguard {

std::string record_measurement(const Ticket& ticket, const Run& run, const Meter& meter,
                               const Tally* tally, bool succeeded) {
  const bool was_refused = tally && tally->refused > 0;
  const bool is_over =
      ticket.declared > 0 && (was_refused || meter.proven_peak() > tolerated(ticket.declared));
  Measurement measurement;
  measurement.test = ticket.test;
  measurement.scope = ticket.scope;
  measurement.kind = kind_of(run.devices.at(ticket.devices.at(0)));
  measurement.fingerprint = ticket.fingerprint;
  // An estimated context must not inflate a figure that was measured with care before.
  measurement.peak = ticket.is_measured && !ticket.watch_only ? meter.proven_peak() : meter.peak();
  measurement.declared = ticket.declared;
  measurement.all_gpus = ticket.all_gpus;
  measurement.programs = meter.programs();
  measurement.pool = meter.is_pool();
  // A test that was denied memory may have gone on with less than it wants.
  measurement.complete =
      succeeded && !was_refused && (!tally || !tally->failed || measurement.pool);
  MeasurementStore(run.build_directory).record(measurement);

  if (ticket.watch_only && measurement.peak > 0) {
    run.note(notice("gpu-over-budget", ticket.test,
                    "took " + mib_text(measurement.peak) +
                        ", and was known to use no GPU; its next run reserves that"));
  }
  if (ticket.is_guess && ticket.bind && run.devices.size() > 1 && !measurement.complete) {
    run.note(notice("gpu-one-visible", ticket.test,
                    "did not pass with one GPU visible; its next run gets all of them"));
  }
  if (!is_over) return "";
  std::string figures = std::string(was_refused ? "was refused " : "took ") +
                        mib_text(meter.proven_peak()) + ", and its budget is " +
                        mib_text(ticket.declared) + ", contexts included";
  run.note(notice("gpu-over-budget", ticket.test, figures));
  return figures;
}

}  // namespace gpuguard
