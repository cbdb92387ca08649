// The page's table of tests, and its account of those that failed.
#include <sys/wait.h>

#include "model/measurement.hpp"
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
<th class=n>Time (s)<th class=n>Wait (s)<th class=n>Reserved (MiB)<th class=n>Measured (MiB)
<th>GPU<th>Remark</thead>)";

std::string how_it_ended(const Attempt& attempt) {
  if (!attempt.has_started) return "It waited because " + attempt.wait_reason + ".";
  if (!attempt.seconds) return "It left no end: a time limit or an interruption killed it.";
  const std::string after = " after " + duration_text(*attempt.seconds) + ".";
  if (is_one_of(attempt.verdict, {"timeout", "hung"})) return "It was stopped" + after;
  if (WIFSIGNALED(attempt.status))
    return "Signal " + std::to_string(WTERMSIG(attempt.status)) + " ended it" + after;
  return "It exited with " + std::to_string(WEXITSTATUS(attempt.status)) + after;
}

std::string remark_about(const Attempt& attempt) {
  if (!attempt.cause.empty()) return attempt.cause;
  if (attempt.declared > 0 && attempt.peak > tolerated(attempt.declared)) return "over budget";
  if (attempt.is_unknown) return "ran alone: size unknown";
  if (attempt.alone) return "ran alone";
  return attempt.has_started && attempt.devices.empty() ? "no GPU" : "";
}

std::string table_row(const Attempt& attempt, const std::string& number, const Run& run) {
  Strings gpus;
  Mib reserved = 0;
  for (size_t i = 0; i < attempt.devices.size(); ++i) {
    const Device& device = run.devices[attempt.devices[i]];
    gpus.push_back(device.token);
    reserved = std::max(reserved, attempt.alone ? device.total : attempt.shares[i]);
  }
  const std::string name = escaped(attempt.test);
  const Strings cells = {attempt.has_failed() ? element("a href=#f" + number, name) : name,
                         badge(attempt.verdict),
                         attempt.has_started ? fixed(attempt.start, 2) : "",
                         attempt.seconds ? fixed(*attempt.seconds, 2) : "",
                         attempt.waited > 0 ? fixed(attempt.waited, 2) : "",
                         reserved > 0 ? std::to_string(reserved) : "",
                         attempt.peak > 0 ? std::to_string(attempt.peak) : "",
                         escaped(join(gpus, ", ")),
                         escaped(remark_about(attempt))};
  return element("tr id=t" + number, "<td>" + join(cells, "<td>")) + "\n";
}

}  // namespace

std::string render_failures(const History& history) {
  std::string html;
  int count = 0;
  for (size_t i = 0; i < history.attempts.size(); ++i) {
    const Attempt& attempt = history.attempts[i];
    if (!attempt.has_failed()) continue;
    std::string heading = badge(attempt.verdict) + " " + element("b", escaped(attempt.test));
    if (!attempt.cause.empty()) heading += " " + element("code", escaped(attempt.cause));
    std::string body = element("summary", heading) + element("p", escaped(how_it_ended(attempt)));
    if (!attempt.explanation.empty())
      body += element("pre class=explanation", escaped(trim(attempt.explanation)));
    if (!attempt.output.empty())
      body += element("small", "The end of its output") + element("pre", escaped(attempt.output));
    const char* state = count++ < failures_opened ? " open" : "";
    html += element("details class='card failure' id=f" + std::to_string(i) + state, body) + "\n";
  }
  return html;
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
