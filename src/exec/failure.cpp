#include "exec/failure.hpp"

#include <sys/wait.h>

#include "diagnose/hang/account.hpp"
#include "exec/code_evidence.hpp"

namespace gpuguard {
namespace {

std::vector<Explanation> find_causes(const Assignment& assignment, GpuUse* gpu,
                                     const NodeReport* node, const Clues& clues,
                                     const std::optional<Hang>& hang, int status) {
  const Run& run = assignment.run;
  Circumstances circumstances;
  circumstances.ranks = assignment.job.needs.ranks;
  circumstances.uses_mpi = assignment.command.uses_mpi();
  circumstances.signal = WIFSIGNALED(status) && !hang ? WTERMSIG(status) : 0;
  if (assignment.job.is_gpu_test && !assignment.command.may_leave_host)
    circumstances.why_no_gpu = run.why_no_gpu;
  if (hang) add_hang(*hang, circumstances);
  if (gpu) {
    if (const auto victim = gpu->mps_victim()) return {*victim};
    gpu->describe(circumstances);
  } else if (node && node->card) {
    circumstances.card = node->card;
    circumstances.card->label += " of node " + node->name;
    circumstances.driver = node->driver;
    circumstances.why_not_waited = node->why_not_waited;
  }
  try {
    circumstances.findings = read_findings(run.build_directory);
    if (gpu && circumstances.card) {
      examine_code(assignment.command.words, gpu->programs(), run, run.devices[gpu->devices()[0]],
                   circumstances);
    }
  } catch (const std::exception&) {
    // A file that has changed under the test is no evidence.
  }
  const std::vector<Explanation> causes = diagnose(clues, circumstances);
  return causes.empty() ? std::vector{no_cause_found(circumstances, clues)} : causes;
}

}  // namespace

void explain_failure(const Assignment& assignment, GpuUse* gpu, const Step* step,
                     const Clues& clues, const std::optional<Hang>& hang, Outcome& outcome) {
  std::vector<Explanation> findings =
      find_causes(assignment, gpu, step ? step->suspect() : nullptr, clues, hang, outcome.status);
  if (hang)
    findings.insert(findings.begin(), explain_hang(*hang, gpu    ? gpu->describe_cards()
                                                          : step ? step->describe_cards()
                                                                 : Strings()));
  for (const Explanation& finding : findings) {
    if (assignment.run.settings.ignores(finding.id)) continue;
    outcome.findings.push_back(finding);
    outcome.explanation +=
        finding.str() + (hang && finding.id == "test-hung" ? list_processes(*hang) : "");
    if (finding.id != "no-cause-found" && (outcome.cause.empty() || outcome.cause == "test-hung"))
      outcome.cause = finding.id;
  }
}

}  // namespace gpuguard
