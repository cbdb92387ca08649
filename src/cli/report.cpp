// `gpuguard report`: the last run in a few lines, and as a page.
#include <fcntl.h>

#include <map>

#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "report/alone.hpp"
#include "report/markup.hpp"
#include "report/page.hpp"
#include "report/wording.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace reporting {
namespace {

constexpr size_t advice_printed = 2;

Strings summary_lines(const History& history, const std::vector<Advice>& advice) {
  Strings verdicts;
  for (const auto& [verdict, count] : count_verdicts(history))
    verdicts.push_back(std::to_string(count) + " " + verdict);
  Strings lines = {tests_text(history) + " in " + duration_text(history.wall) +
                       (verdicts.empty() ? "" : ": " + join(verdicts, ", ")),
                   caveat_text(history)};
  const std::vector<Usage> usage = usage_of(history);
  for (size_t i = 0; i < usage.size(); ++i) {
    const Device& device = history.run.devices[i];
    lines.push_back(device.label() + ": " + usage_text(usage[i], device));
  }
  lines.push_back(waits_text(history));

  std::map<std::string, Strings> failures;
  std::map<std::string, Strings> reruns;
  for (const Attempt& attempt : history.attempts) {
    if (attempt.is_void()) reruns[attempt.evidence].push_back(attempt.test);
    if (!attempt.has_failed()) continue;
    failures[attempt.cause.empty() ? "no known cause" : attempt.cause].push_back(attempt.test);
  }
  for (const auto& [cause, tests] : failures)
    lines.push_back("Failed, " + cause + ": " + some_of(tests));
  for (const auto& [evidence, tests] : reruns)
    lines.push_back("Run again, because " + evidence + ": " + join(tests, ", "));
  for (const AloneGroup& group : group_alone(history)) {
    lines.push_back("Ran alone, because " + group.reason.cause + ": " + some_of(group.tests));
    if (!group.reason.remedy.empty()) lines.push_back("  " + group.reason.remedy);
  }
  for (size_t i = 0; i < std::min(advice.size(), advice_printed); ++i) {
    lines.push_back(advice[i].title + ": " + advice[i].evidence);
    lines.push_back("  " + advice[i].remedy);
  }
  return lines;
}

// A device or a pipe is written to, and not replaced.
void write_page(const std::string& path, const std::string& page) {
  if (is_file(path)) return replace_file(real_path(path), page);
  if (file_stamp(path).empty()) return replace_file(path, page);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), page)) throw system_error("cannot write " + path);
}

}  // namespace
}  // namespace reporting

int report_command(const Strings& arguments) {
  const Options options = parse_options(arguments, {"--output="}, 1,
                                        "gpuguard report [<build directory>] [--output <file>]");
  const std::string build = options.operands.empty() ? "." : options.operands[0];
  const std::string path =
      options.has("--output") ? options.given.at("--output") : build + "/gpuguard/report.html";
  const reporting::History history = reporting::read_history(latest_run(build));
  const std::vector<reporting::Advice> advice = reporting::advise(history);

  for (const std::string& line : reporting::summary_lines(history, advice)) {
    if (!line.empty()) write_all(STDOUT_FILENO, printable(reporting::legible(line)) + "\n");
  }
  reporting::write_page(path, reporting::render_page(history, advice, read_findings(build)));
  write_all(STDOUT_FILENO, "Wrote " + path + "\n");
  return 0;
}

}  // namespace gpuguard
