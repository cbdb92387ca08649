#include "ctest/notices.hpp"

#include <algorithm>

#include "exec/summary.hpp"
#include "exec/supervisor.hpp"

namespace gpuguard {

double account_for_wait(const Ticket& ticket, const Run& run, double started, double waited) {
  // A wait too short to matter is not worth a line in the test's output. Any job step takes a
  // moment.
  const bool matters = waited > (ticket.step.empty() ? std::min(ticket.timeout / 50, 1.0) : 1.0);
  if (ticket.restart == Ticket::Restart::always ||
      (ticket.restart == Ticket::Restart::after_waiting && matters)) {
    write_all(STDOUT_FILENO,
              restart_marker + fixed(waited, 1) + " s for GPU memory; the time limit starts now\n");
    return monotonic_seconds();
  }
  if (ticket.timeout > 0 && matters) {
    run.note(notice("gpu-busy", ticket.test,
                    "waiting for GPU memory took " + fixed(waited, 1) + " s of its " +
                        fixed(ticket.timeout, 1) + " s time limit"));
  }
  return started;
}

void refuse(const Ticket& ticket, const Run& run, const std::string& id,
            const std::string& reason) {
  if (id == "gpu-busy") fail_test(id + ": " + reason);
  if (run.settings.is_strict(id))
    fail_test(id + ": " + reason + ". GPUGUARD_STRICT makes this a failure.");
  run.note(notice(id, ticket.test, skip_marker + reason));
  write_all(STDOUT_FILENO, "gpuguard: " + id + ": " + skip_marker + reason + "\n");
  _exit(1);
}

}  // namespace gpuguard
