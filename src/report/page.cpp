#include "report/page.hpp"

#include <algorithm>
#include <ctime>

#include "report/alone.hpp"
#include "report/assets.hpp"
#include "report/markup.hpp"
#include "report/wording.hpp"

namespace gpuguard::reporting {
namespace {

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
)";

std::string section(const std::string& title, const std::string& content) {
  return content.empty() ? "" : element("section", element("h2", title) + content) + "\n";
}

std::string circumstances_of(const History& history) {
  const auto began = static_cast<time_t>(history.began);
  std::tm parts{};
  char date[64] = "";
  if (gmtime_r(&began, &parts)) std::strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", &parts);
  const Run& run = history.run;
  Strings facts = {date};
  if (!run.configuration.empty()) facts.push_back(run.configuration);
  if (run.jobs > 0) facts.push_back("-j" + std::to_string(run.jobs));
  if (run.mps == Mps::own || run.mps == Mps::site) facts.emplace_back("under MPS");
  return escaped(join(facts, " · "));
}

std::string tile(const std::string& label, const std::string& figure, const std::string& remark) {
  return element("div class=tile",
                 element("small", label) + element("b", figure) + element("div", remark));
}

std::string render_tiles(const History& history) {
  std::string badges;
  for (const auto& [verdict, count] : count_verdicts(history))
    badges += badge(verdict, std::to_string(count) + " ") + " ";
  if (const size_t reruns = count_void(history))
    badges +=
        element("span class='badge void'", count_of(static_cast<std::int64_t>(reruns), "rerun"));
  double busy = 0;
  double waited = 0;
  for (const Attempt& attempt : history.attempts) {
    busy += attempt.seconds.value_or(0);
    waited += attempt.waited();
  }
  const auto waits = static_cast<std::int64_t>(waits_by_test(history).size());
  std::ptrdiff_t most = 0;
  for_each_stretch(history, [&](const Stretch& now) {
    const auto works = [](Holder holder) { return !holder.stage->is_waiting; };
    most = std::max(most, std::count_if(now.running.begin(), now.running.end(), works));
  });
  const std::string average = fixed(history.wall > 0 ? busy / history.wall : 0, 1);
  return element(
      "div class=tiles",
      tile("Run", tests_text(history), badges) +
          tile("Wall time", duration_text(history.wall), duration_text(busy) + " of test time") +
          tile("At once", "up to " + std::to_string(most), average + " on average") +
          tile("Waits", waits > 0 ? count_of(waits, "test") : "none",
               waited > 0 ? duration_text(waited) + " in all" : ""));
}

std::string render_advice(const std::vector<Advice>& all) {
  std::string html;
  for (const Advice& advice : all) {
    html += element("div class='card advice'",
                    element("h3", escaped(advice.title)) + element("p", escaped(advice.evidence)) +
                        element("p class=remedy", with_code(advice.remedy)));
  }
  return html.empty() ? element("p class=quiet", "Nothing stands out in this run.")
                      : element("div class=cards", html);
}

std::string render_alone(const History& history) {
  std::string html;
  for (const AloneGroup& group : group_alone(history)) {
    const AloneReason& reason = group.reason;
    const std::string amount = count_of(static_cast<std::int64_t>(group.tests.size()), "test") +
                               ", for " + duration_text(group.seconds);
    html += element("li", element("b", escaped(reason.label)) + " " + element("small", amount) +
                              element("p class=names", escaped(join(group.tests, ", "))) +
                              element("p class=remedy", with_code("Alone because " + reason.cause +
                                                                  ". " + reason.remedy)));
  }
  return html.empty() ? "" : element("ul class='card list'", html);
}

std::string render_findings(const std::vector<Finding>& findings) {
  std::string html;
  for (const Finding& finding : findings) {
    const std::string kind = finding.severity == "note" ? "skipped" : "warned";
    html += element(
        "li",
        element("span class='badge " + kind + "'", escaped(finding.severity)) + " " +
            element("code", escaped(finding.id)) + element("p", escaped(finding.message)) +
            (finding.fix.empty() ? "" : element("p class=remedy", "Fix: " + escaped(finding.fix))));
  }
  return html.empty() ? "" : element("ul class='card list'", html);
}

std::string render_notices(const History& history) {
  constexpr std::string_view prefix = "gpuguard: ";
  Notices notices;
  for (const Notice& notice : history.notices) {
    if (notice.id == "gpu-rerun") continue;  // they have a section of their own
    notices.push_back({notice.id, printable(notice.test), printable(notice.message)});
  }
  std::string html;
  for (const std::string& line : words(summarize(notices, history.run.settings), "\n")) {
    const size_t colon = line.find(": ", prefix.size());
    if (colon == std::string::npos) continue;
    html +=
        element("li", element("code", escaped(line.substr(prefix.size(), colon - prefix.size()))) +
                          element("p", escaped(line.substr(colon + 2))));
  }
  return html.empty() ? "" : element("ul class='card list'", html);
}

}  // namespace

std::string render_page(const History& history, const std::vector<Advice>& advice,
                        const std::vector<Finding>& findings) {
  const std::string project = escaped(base_name(history.run.source_directory));
  const std::string caveat = caveat_text(history);
  std::string body =
      element("header", element("h1", project + element("span", " GpuGuard report")) +
                            element("p class=quiet", circumstances_of(history)));
  if (!caveat.empty()) body += element("p class=caveat", caveat);
  body += render_tiles(history) + render_timelines(history);
  body += section("Failures", render_failures(history));
  body += section("Run again", render_reruns(history));
  body += section("What would shorten the run", render_advice(advice));
  body += section("Ran alone", render_alone(history));
  body += section("Findings of configure", render_findings(findings));
  body += section("Notices of the run", render_notices(history));
  body += section("Tests", render_tests(history));
  body += element("footer class=quiet",
                  "GpuGuard " GPUGUARD_VERSION ". Tests that it does not watch are not shown.");
  return page_head + element("title", project + " · GpuGuard report") +
         element("style", std::string(page_style) + timeline_style) + "</head>\n" +
         element("body", element("main", body) + element("script", page_script)) + "</html>\n";
}

}  // namespace gpuguard::reporting
