#include <fcntl.h>

#include <algorithm>
#include <cctype>

#include "exec/attempt.hpp"
#include "exec/journal.hpp"

namespace gpuguard {
namespace {

void keep_void_output(const Assignment& assignment, const HeldOutput& output) {
  std::string name = assignment.job.name.substr(0, 100);
  std::replace_if(
      name.begin(), name.end(),
      [](unsigned char c) { return !std::isalnum(c) && c != '-' && c != '_'; }, '_');
  const std::string folder = assignment.run.directory + "/void";
  make_directories(folder);
  const Descriptor file(
      open((folder + "/" + name + "." + std::to_string(getpid()) + ".log").c_str(),
           O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file) output.copy_to(file.get());
}

}  // namespace

Outcome run_guarded(const Assignment& assignment) {
  const Run& run = assignment.run;
  GpuMonitor monitor(run.settings.probe_timeout(), run.directory);
  Job job = assignment.job;
  Conditions conditions;
  while (true) {
    Outcome outcome =
        run_attempt({job, assignment.command, assignment.wrapper, run, assignment.observer},
                    monitor, conditions);
    if (outcome.ending != Outcome::Ending::voided) return outcome;
    // Where only MPS was at fault, leaving it is enough.
    const bool is_alone = !outcome.evidence.is_only_mps;
    const std::string reason = std::string("was run again ") +
                               (is_alone ? "alone" : "outside MPS") + ", because " +
                               outcome.evidence.text;
    conditions = {is_alone, true, reason, is_alone && outcome.was_uncounted};
    job.may_rerun = !is_alone;
    note(run, {"gpu-rerun", job.name, reason});
    keep_void_output(assignment, outcome.output);
    if (!job.holds_output) {
      const bool may_be_in_line = outcome.ends_in_line || !outcome.output.is_empty();
      if (may_be_in_line) write_all(STDERR_FILENO, "\n");
      // Nor may this line decide the verdict.
      const std::string mark = "gpuguard: gpu-rerun: the output above is void; it " + reason + "\n";
      assignment.observer.begin();
      assignment.observer.hear(mark);
      if (!assignment.observer.has_lasting_output()) write_all(STDERR_FILENO, mark);
    }
  }
}

}  // namespace gpuguard
