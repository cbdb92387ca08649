#include "exec/epilogue.hpp"

#include <sys/wait.h>

#include <algorithm>

#include "diagnose/hang/account.hpp"
#include "exec/code_evidence.hpp"
#include "exec/summary.hpp"
#include "model/command.hpp"

namespace gpuguard {
namespace {

constexpr size_t tail_size = 2048;

std::string measurement_tag(const char* type, const char* name, const std::string& value) {
  return std::string("<CTestMeasurement type=\"") + type + "\" name=\"" + name + "\">" + value +
         "</CTestMeasurement>";
}

// Whatever a victim prints is a symptom of another process's fault.
std::optional<Explanation> mps_victim(const GpuShare& gpu) {
  const auto culprits = gpu.mps().faults();
  const auto own = gpu.meter().processes();
  if (culprits.empty() || std::find_first_of(culprits.begin(), culprits.end(), own.begin(),
                                             own.end()) != culprits.end())
    return std::nullopt;
  return Explanation{"gpu-mps-victim",
                     "another client of the MPS server had a fatal GPU fault while this test ran.",
                     {"the server's log names process " + std::to_string(culprits[0])},
                     "Run it again. The summary after the run names the test at fault."};
}

}  // namespace

void Epilogue::hear(std::string_view output) {
  tracker_.feed(output);
  scanner_.feed(output);
  is_in_line_ = output.back() != '\n';
  tail_ += output.substr(output.size() - std::min(output.size(), tail_size));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_size));
}

bool Epilogue::say(std::string text, int status) {
  if (is_in_line_) text.insert(0, "\n");
  if (!tracker_.tolerates(text, status)) return false;
  tracker_.feed(text);
  is_in_line_ = false;
  return write_all(STDOUT_FILENO, text);
}

std::vector<Explanation> Epilogue::find_causes(int status, const std::optional<Hang>& hang) {
  Circumstances circumstances;
  circumstances.findings = read_findings(run_.build_directory);
  circumstances.ranks = ticket_.ranks;
  circumstances.uses_mpi = launched_ranks(command_) || mpiexec_in(command_);
  circumstances.signal = WIFSIGNALED(status) && !hang ? WTERMSIG(status) : 0;
  if (hang) add_hang(*hang, circumstances);
  if (gpu_) {
    if (const auto victim = mps_victim(*gpu_)) return {*victim};
    gpu_->testify(circumstances);
    try {
      // Reading large libraries could use up the moment that is left before CTest's time limit.
      if (circumstances.card && !(hang && hang->limit > 0))
        examine_code(command_, gpu_->meter().programs(), run_, gpu_->devices()[0], circumstances);
    } catch (const std::exception&) {
      // A file that has changed under the test is no evidence.
    }
  }
  const std::vector<Explanation> causes = diagnose(scanner_.finish(), circumstances);
  return causes.empty() ? std::vector{no_cause_found(circumstances)} : causes;
}

void Epilogue::explain(int status, const std::optional<Hang>& hang) {
  std::vector<Explanation> findings = find_causes(status, hang);
  if (hang)
    findings.insert(findings.begin(), explain_hang(*hang, gpu_ ? gpu_->describe_use() : Strings()));
  const auto is_ignored = [&](const Explanation& finding) {
    return run_.settings.ignores(finding.id);
  };
  findings.erase(std::remove_if(findings.begin(), findings.end(), is_ignored), findings.end());
  for (const Explanation& finding : findings) {
    explanation_ +=
        finding.str() + (hang && finding.id == "test-hung" ? list_processes(*hang) : "");
  }
  const bool is_said = explanation_.empty() || say(explanation_, status);

  for (const Explanation& finding : findings) {
    if (finding.id == "no-cause-found") continue;
    if (cause_.empty() || cause_ == "test-hung") cause_ = finding.id;
    if (finding.id == "gpu-mps-victim") continue;  // the summary has a better line
    const std::string whole = trim(finding.str().substr(("gpuguard: " + finding.id + ":").size()));
    run_.note(notice(finding.id, ticket_.test, is_said ? finding.cause : whole));
  }
}

void Epilogue::report_to_dashboard(int status) {
  if (!run_.settings.is_on("DASHBOARD", false)) return;
  std::string text;
  // CTest takes the tags out of the output, which is all that a JUnit file has.
  if (gpu_ && gpu_->meter().saw()) {
    const std::string peak = std::to_string(gpu_->peak());
    text += "gpuguard: gpu-peak: " + peak + " MiB" +
            measurement_tag("numeric/integer", "GPU peak memory (MiB)", peak) + "\n";
  }
  if (!cause_.empty()) text += measurement_tag("text/string", "GpuGuard cause", cause_) + "\n";
  if (!text.empty()) say(text, status);
}

void Epilogue::annotate(Record& entry) const {
  entry.set("cause", cause_).set("explanation", explanation_.substr(0, 16384)).set("output", tail_);
}

}  // namespace gpuguard
