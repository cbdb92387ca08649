// The page's table of tests, and its account of the attempts that failed or were void.
#include <sys/wait.h>

#include "report/alone.hpp"
#include "report/markup.hpp"
#include "report/page.hpp"
#include "report/wording.hpp"

namespace gpuguard::reporting {
namespace {

constexpr int failures_opened = 5;

constexpr const char* table_tools = R"(<div class=tools hidden>
<input type=search id=filter placeholder="Filter by name or cause" aria-label="Filter tests">
<select id=verdict aria-label=Verdict><option value="">All verdicts</select>
<output id=shown class=quiet></output><button id=all hidden>Show all</button></div>)";

constexpr const char* table_head = R"(<thead><tr><th>Test<th>Verdict<th class=n>Start (s)
<th class=n>Time (s)<th class=n>Wait (s)<th class=n>Claim (MiB)<th class=n>Measured (MiB)
<th>GPU<th>Remark</thead>)";

std::string how_it_ended(const Attempt& attempt) {
  if (attempt.is_void())
    return "This attempt of " + duration_text(*attempt.seconds) + " does not count.";
  if (!attempt.has_started() && !attempt.waits.empty())
    return "It waited because " + attempt.waits.back().reason + ".";
  if (!attempt.seconds) return "It left no end: a time limit or an interruption killed it.";
  const std::string after = " after " + duration_text(*attempt.seconds) + ".";
  if (attempt.cause == "gpu-busy" && !attempt.waits.empty())
    return "It was ended as it waited, because " + attempt.waits.back().reason + ".";
  if (is_one_of(attempt.verdict, {"timeout", "hung"})) return "It was stopped" + after;
  if (WIFSIGNALED(attempt.status))
    return "Signal " + std::to_string(WTERMSIG(attempt.status)) + " ended it" + after;
  return "It exited with " + std::to_string(WEXITSTATUS(attempt.status)) + after;
}

std::string remark_about(const Attempt& attempt, const Run& run) {
  if (attempt.is_void()) return "run again";
  Strings remarks;
  if (!attempt.cause.empty()) remarks.push_back(attempt.cause);
  if (attempt.is_over_budget()) remarks.emplace_back("over budget");
  if (attempt.most.alone) remarks.push_back("alone: " + alone_reason(attempt.why_alone, run).label);
  if (attempt.has_started() && attempt.most.devices.empty() && remarks.empty()) return "no GPU";
  return join(remarks, ", ");
}

std::string table_row(const Attempt& attempt, const std::string& number, const Run& run) {
  const Stage& most = attempt.most;
  Strings gpus;
  Mib claim = 0;
  for (size_t i = 0; i < most.devices.size(); ++i) {
    const Device& device = run.devices[most.devices[i]];
    gpus.push_back(device.token);
    claim = std::max(claim, most.alone ? device.total : most.sizes[i]);
  }
  const std::string name = escaped(attempt.test);
  const bool has_account = attempt.has_failed() || attempt.is_void();
  const Strings cells = {has_account ? element("a href=#f" + number, name) : name,
                         badge(attempt.verdict),
                         attempt.has_started() ? fixed(attempt.start, 2) : "",
                         attempt.seconds ? fixed(*attempt.seconds, 2) : "",
                         attempt.waited() > 0 ? fixed(attempt.waited(), 2) : "",
                         claim > 0 ? std::to_string(claim) : "",
                         attempt.peak > 0 ? std::to_string(attempt.peak) : "",
                         escaped(join(gpus, ", ")),
                         escaped(remark_about(attempt, run))};
  return element("tr id=t" + number, "<td>" + join(cells, "<td>")) + "\n";
}

std::string accounts_of(const History& history, bool (Attempt::*is_wanted)() const, int opened) {
  std::string html;
  for (size_t i = 0; i < history.attempts.size(); ++i) {
    const Attempt& attempt = history.attempts[i];
    if (!(attempt.*is_wanted)()) continue;
    std::string heading = badge(attempt.verdict) + " " + element("b", escaped(attempt.test));
    if (!attempt.cause.empty()) heading += " " + element("code", escaped(attempt.cause));
    if (!attempt.evidence.empty()) heading += ": " + escaped(attempt.evidence);
    std::string body = element("summary", heading) + element("p", escaped(how_it_ended(attempt)));
    if (!attempt.explanation.empty())
      body += element("pre class=explanation", escaped(trim(attempt.explanation)));
    if (!attempt.output.empty())
      body += element("small", "The end of its output") + element("pre", escaped(attempt.output));
    const char* state = opened-- > 0 ? " open" : "";
    html += element("details class='card account' id=f" + std::to_string(i) + state, body) + "\n";
  }
  return html;
}

}  // namespace

std::string render_failures(const History& history) {
  return accounts_of(history, &Attempt::has_failed, failures_opened);
}

std::string render_reruns(const History& history) {
  return accounts_of(history, &Attempt::is_void, 0);
}

std::string render_tests(const History& history) {
  std::string rows;
  for (size_t i = 0; i < history.attempts.size(); ++i)
    rows += table_row(history.attempts[i], std::to_string(i), history.run);
  if (rows.empty()) return "";
  return table_tools + element("div class='card rows' tabindex=0",
                               element("table", table_head + element("tbody", rows)));
}

}  // namespace gpuguard::reporting
