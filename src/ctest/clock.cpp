#include "ctest/clock.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "exec/journal.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

// CTest takes 10,000,000 s and more for no limit, and then applies its default.
constexpr const char* endless = "9000000";
// After every line, CTest searches all the output so far for the mark. Over a long output that is
// quick only if the mark must come first, so it does where a timeout, and its odd first line, is
// rare.
constexpr double long_limit = 300;
// What CTest can read in the time that such a mark leaves.
constexpr off_t most_output_after_mark = 4 << 20;

// The run's number keeps the timeouts of a ctest inside a test from being taken for its own.
std::string leading_mark(const Run& run) {
  return R"(<DartMeasurement type="numeric/double" name="Seconds that it ran in run )" +
         std::to_string(run.owner) + "\">";
}

// It starts with a rare byte, which is what CTest's search skips to.
std::string trailing_mark(const Run& run) {
  return "» Run " + std::to_string(run.owner) + " ended it";
}

std::optional<double> limit_of(const Test& test, const Invocation& invocation) {
  if (!test.has("TIMEOUT")) return invocation.timeout;
  const std::string text = test.property("TIMEOUT");
  const double limit = std::atof(text.c_str());
  // Releases of CTest differ on a negative one, and discover_tests fills in references such as \1.
  if (limit < 0 || contains(text, "\\")) return std::nullopt;
  return limit > 0 ? limit : invocation.timeout_for_zero;
}

// Each try has a launcher of its own.
int tries_so_far(const std::string& test, const Run& run) {
  std::set<std::string> launchers;
  for (const Record& event : read_journal(run.directory)) {
    if (event.text("test") == test && event.text("event") != "notice")
      launchers.insert(event.text("pid"));
  }
  return static_cast<int>(launchers.size());
}

int timeout_signal(const Test& test, const Invocation& invocation) {
  static const std::map<std::string, int> signals = {{"SIGINT", SIGINT},
                                                     {"SIGQUIT", SIGQUIT},
                                                     {"SIGTERM", SIGTERM},
                                                     {"SIGUSR1", SIGUSR1},
                                                     {"SIGUSR2", SIGUSR2}};
  const auto found = signals.find(test.property("TIMEOUT_SIGNAL_NAME"));
  return invocation.has_timeout_signal && found != signals.end() ? found->second : 0;
}

// Whether the expressions match the same, whatever lines come before and after, as GoogleTest's
// does.
bool keeps_to_a_line(const std::string& expressions) {
  for (size_t i = 0; i < expressions.size(); i += 1 + (expressions[i] == '\\')) {
    if (contains("^$.[", expressions.substr(i, 1))) return false;
  }
  return !contains(expressions, "\n");
}

}  // namespace

bool is_clock_foreign(const Test& test, const Invocation& invocation) {
  const std::optional<double> limit = limit_of(test, invocation);
  const bool has_own_match = test.has("TIMEOUT_AFTER_MATCH");
  if (limit == 0.0 && !has_own_match) return false;
  // CTest sets properties by name, and forgets all of a test's expressions once one has matched. A
  // test's own has its output held back, which a stop time would lose.
  return !limit || test.name_is_shared || invocation.repeats_after_timeout ||
         (has_own_match && (invocation.repeats || invocation.has_stop_time));
}

Clock plan_clock(const Test& test, const Invocation& invocation, const Run& run, Job& job,
                 Properties& properties) {
  Clock clock;
  Limits& limits = job.limits;
  const double limit = limit_of(test, invocation).value_or(0);
  limits.wait = run.settings.wait_timeout();
  limits.is_clock_foreign = is_clock_foreign(test, invocation);
  if (limits.is_clock_foreign) {
    if (limit > 0) limits.wait = std::min(limits.wait, std::max(0.8 * limit, limit - 2));
    return clock;
  }

  for (const std::string& value :
       test.has("TIMEOUT_AFTER_MATCH") ? test.properties.at("TIMEOUT_AFTER_MATCH") : Strings()) {
    if (!contains(value, ";")) continue;
    clock.seconds_after_match = std::atof(value.c_str());
    clock.match += value.substr(value.find(';'));
  }
  // Someone who watches one test at a time sees its output as it comes, unless that could decide
  // the verdict or the measurements of a second attempt.
  const bool is_followed = invocation.is_verbose && invocation.jobs == 1 &&
                           !invocation.is_dashboard && !test.has("PASS_REGULAR_EXPRESSION") &&
                           !test.has("FAIL_REGULAR_EXPRESSION") &&
                           keeps_to_a_line(test.list("SKIP_REGULAR_EXPRESSION"));
  job.holds_output = !clock.match.empty() || (job.may_rerun && !is_followed);
  if (limit == 0 && clock.match.empty()) return clock;

  limits.seconds = limit;
  limits.signal = timeout_signal(test, invocation);
  limits.grace = to_number(test.property("TIMEOUT_SIGNAL_GRACE_PERIOD")).value_or(1);
  clock.tries = invocation.tries;
  clock.mark_leads = limit >= long_limit && !invocation.has_stop_time &&
                     (job.holds_output || !invocation.is_verbose);
  job.holds_output |= clock.mark_leads;
  // The test's own match starts the same countdown, in which the held output must get through.
  const double countdown = !clock.match.empty() ? std::clamp(clock.seconds_after_match, 1.0, 5.0)
                           : clock.mark_leads   ? 1
                                                : 0.01;
  properties.emplace_back("TIMEOUT", endless);
  properties.emplace_back("TIMEOUT_AFTER_MATCH",
                          fixed(countdown, 2) + ";" +
                              (clock.mark_leads ? "^" + leading_mark(run) : trailing_mark(run)));
  return clock;
}

void report_timeout(const std::string& test, const Clock& clock, const Run& run,
                    const Outcome& outcome, const std::string& explanation) {
  // The mark works once for a test, so it is saved for the try that gives the verdict.
  if (clock.tries > 1 && tries_so_far(test, run) < clock.tries) {
    outcome.output.copy_to(STDOUT_FILENO);
    write_all(STDOUT_FILENO, (outcome.ends_in_line ? "\n" : "") + explanation);
    return;
  }
  const std::string seconds = fixed(outcome.seconds, 2);
  if (clock.mark_leads)
    write_all(STDOUT_FILENO, leading_mark(run) + seconds + "</DartMeasurement>\n");
  outcome.output.copy_to(STDOUT_FILENO, clock.mark_leads ? most_output_after_mark : INT64_MAX);
  write_all(STDOUT_FILENO, (outcome.ends_in_line ? "\n" : "") + explanation + "  " +
                               trailing_mark(run) + " at its time limit, after " + seconds +
                               " s.\n");
  sleep_seconds(15);
}

}  // namespace gpuguard
