// gpuguard explain: the likely cause of each failure in a saved log.
#include <algorithm>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "diagnose/log_file.hpp"
#include "diagnose/saved_log.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

// Another test that ran out of GPU memory while this one was running.
std::string starved_beside(const LoggedTest& test, SavedLog& log) {
  for (auto& [key, other] : log.failures) {
    if (&other != &test && other.ended > test.began && other.began < test.ended &&
        other.scanner.finish().has(Clue::gpu_memory))
      return other.name;
  }
  return "";
}

Explanation unexplained_hang(const LoggedTest& test, const Clues& clues, bool has_cause) {
  Explanation hang{"test-hung", "the test reached its time limit.", {}, ""};
  if (test.status.empty()) {
    hang.cause = "the test started and has no result: it hung, or the job ended while it ran.";
    if (clues.has(Clue::job_ended))
      hang.evidence.push_back("the log says \"" + clues.lines.at(Clue::job_ended) + "\"");
  }
  if (!has_cause) {
    hang.fix =
        "A log cannot tell slow from stuck. Run the test under GpuGuard, which shows each rank's "
        "stack.";
  }
  return hang;
}

std::vector<Explanation> causes_of(LoggedTest& test, const Circumstances& circumstances) {
  const Clues& clues = test.scanner.finish();
  // The live run knew more than its log can show, so what it said stands.
  std::vector<Explanation> causes = test.own.causes;
  const auto is_hang = [](const Explanation& cause) { return cause.id == "test-hung"; };
  if (std::all_of(causes.begin(), causes.end(), is_hang)) {
    for (Explanation& cause : diagnose(clues, circumstances)) causes.push_back(std::move(cause));
  }
  // Strict mode stops configure with no other error than the finding.
  for (const Finding& finding : test.own.findings) {
    if (causes.empty() && finding.severity == "error" && !finding.message.empty())
      causes.push_back({finding.id, finding.message, {}, finding.fix});
  }
  const bool has_cause = !std::all_of(causes.begin(), causes.end(), is_hang);
  if (circumstances.is_hung && std::none_of(causes.begin(), causes.end(), is_hang))
    causes.push_back(unexplained_hang(test, clues, has_cause));
  if (has_cause) return causes;
  causes.push_back(no_cause_found(circumstances, clues));
  if (!test.has_output && !test.name.empty()) {
    causes.back().evidence.emplace_back("the log holds none of its output");
    causes.back().fix =
        "If it printed any, explain Testing/Temporary/LastTest.log, or run ctest with "
        "--output-on-failure.";
  }
  return causes;
}

std::string explain_test(LoggedTest& test, SavedLog& log, const std::vector<Finding>& findings) {
  Circumstances circumstances;
  circumstances.findings = findings;
  circumstances.ranks = test.ranks;
  circumstances.is_hung = test.status == "Timeout" || (test.status.empty() && !test.name.empty());
  circumstances.ran_beside = test.ran_beside;
  circumstances.starved_test = starved_beside(test, log);
  std::string text;
  for (const Explanation& cause : test.status == "Passed"
                                      ? diagnose_passed(test.scanner.finish(), circumstances)
                                      : causes_of(test, circumstances))
    text += cause.str();
  return text;
}

std::string explain_log(SavedLog& log, const std::vector<Finding>& findings) {
  if (!log.is_from_ctest) return explain_test(log.rest, log, findings);
  Strings parts;
  if (log.build_stopped) {
    log.rest.own.causes.clear();  // those are the summary's, and about tests
    parts.push_back("Configure or build (Failed)\n" + explain_test(log.rest, log, findings));
  }
  if (log.failures.empty() && log.left_out == 0)
    parts.push_back("No test failed in this log, which has " + count_of(log.results, "result") +
                    ".\n");
  for (auto* tests : {&log.failures, &log.doubtful_passes}) {
    for (auto& [key, test] : *tests) {
      const std::string text = explain_test(test, log, findings);
      if (text.empty()) continue;
      const std::string status = test.status.empty() ? "no result in the log" : test.status;
      parts.push_back(
          inert("Test #" + std::to_string(test.number) + ": " + test.name + " (" + status + ")") +
          "\n" + text);
    }
  }
  if (log.left_out > 0)
    parts.push_back("Not shown: " + count_of(log.left_out, "more failed test") + ".\n");
  return join(parts, "\n");
}

}  // namespace

int explain_command(const Strings& arguments) {
  const std::string usage = "gpuguard explain <log> [--build <build directory>]";
  const Options options = parse_options(arguments, {"--build="}, 1, usage);
  if (options.operands.empty() && isatty(STDIN_FILENO))
    throw bad_input("explain needs a log, as a file or through a pipe", usage);
  std::vector<Finding> findings;
  if (options.has("--build")) {
    const std::string& build = options.given.at("--build");
    if (!is_file(build + "/gpuguard/report.json"))
      throw bad_input(build + " has no gpuguard/report.json, which configure writes", usage);
    findings = read_findings(build);
  }

  SavedLog log;
  read_log_file(options.operands.empty() ? "-" : options.operands[0],
                [&](std::string_view text) { log.feed(text); });
  log.finish();
  const std::vector<Finding>& logged = log.rest.own.findings;
  findings.insert(findings.end(), logged.begin(), logged.end());
  return write_all(STDOUT_FILENO, explain_log(log, findings)) ? 0 : 1;
}

}  // namespace gpuguard
