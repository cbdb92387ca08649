#include "ctest/script.hpp"

#include <algorithm>

#include "exec/summary.hpp"
#include "model/command.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

std::string cmake_string(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '$' || c == '\r') result += '\\';
    result += c == '\r' ? 'r' : c;
  }
  return result + "\"";
}

Criteria criteria_of(const Test& test) {
  // An expression that is set again is added to the list.
  const auto list = [&](const char* key) {
    return test.has(key) ? join(test.properties.at(key), ";") : "";
  };
  const bool will_fail =
      is_one_of(lower(test.property("WILL_FAIL")), {"1", "on", "yes", "true", "y"});
  Criteria criteria{will_fail, std::nullopt, list("PASS_REGULAR_EXPRESSION"),
                    list("FAIL_REGULAR_EXPRESSION"), list("SKIP_REGULAR_EXPRESSION")};
  if (const auto code = to_integer(test.property("SKIP_RETURN_CODE")); code && *code < 256)
    criteria.skip_code = static_cast<int>(*code);
  return criteria;
}

double timeout_of(const Test& test, const Invocation& invocation) {
  return test.has("TIMEOUT") ? to_number(test.property("TIMEOUT")).value_or(0) : invocation.timeout;
}

}  // namespace

void Script::use_spec(const std::string& path) {
  text_ += "set(CTEST_RESOURCE_SPEC_FILE " + cmake_string(path) + ")\n";
}

// CTest's clock runs from the launcher's start, and only a line of output can restart it. So a
// test that has waited prints one. Where a wait is expected, the first limit is lengthened to
// allow for it, and then the line is printed in any case.
void Script::allow_for_waiting(const Test& test, bool expects_wait, Ticket& ticket,
                               Properties& properties) const {
  const double timeout = timeout_of(test, invocation_);
  ticket.wait_limit = run_.settings.wait_timeout();
  if (timeout <= 0) return;

  bool is_harmless = !test.has("TIMEOUT_AFTER_MATCH") && !test.name_is_shared && !ticket.watch_only;
  for (const char* key :
       {"PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION"}) {
    // GoogleTest's own mark for a skipped case cannot be confused with the line.
    is_harmless &= !test.has(key) || (test.properties.at(key).size() == 1 &&
                                      test.property(key) == "\\[  SKIPPED \\]");
  }
  if (is_harmless) {
    properties.emplace_back(
        "TIMEOUT_AFTER_MATCH",
        fixed(timeout, 3) + (test.reserves_on_nodes ? ";" : ";^") + restart_marker);
    ticket.restart = expects_wait ? Ticket::Restart::always : Ticket::Restart::after_waiting;
  }
  if (ticket.restart == Ticket::Restart::always) {
    properties.emplace_back("TIMEOUT", fixed(ticket.wait_limit + std::max(timeout, 10.0), 3));
  } else {
    ticket.wait_limit = std::min(ticket.wait_limit, std::max(0.8 * timeout, timeout - 2));
  }
}

void Script::guard(const Test& test, Ticket ticket, Properties properties, bool expects_wait) {
  ticket.run = run_.directory;
  ticket.test = test.name;
  // A test that nobody declared, and that uses neither a GPU nor MPI, is left to itself.
  ticket.step = test.step;
  ticket.is_watched = test.needs.gpu || !test.step.empty() || test.needs.declared ||
                      test.needs.ranks > 1 || mpiexec_in(test.command) ||
                      run_.settings.hang_timeout() > 0;
  ticket.ranks = test.needs.ranks;
  ticket.criteria = criteria_of(test);
  ticket.is_fixture = test.has("FIXTURES_SETUP");
  ticket.gets_timeout_signal = test.has("TIMEOUT_SIGNAL_NAME");
  // The test's own match may give it another limit at any time.
  ticket.timeout = test.has("TIMEOUT_AFTER_MATCH") ? 0 : timeout_of(test, invocation_);
  // A lock would not keep it from the tests that reserve.
  if (test.runs_serially) properties.emplace_back("RUN_SERIAL", "ON");
  if (test.reserves_on_nodes) {
    // CTest cannot know which steps fit together, and only the nodes know which fit at all.
    expects_wait = invocation_.jobs > 1 && ticket.timeout < run_.settings.wait_timeout();
    properties.emplace_back("SKIP_REGULAR_EXPRESSION",
                            std::string("gpuguard: [a-z-]+: ") + skip_marker);
  }
  if (!ticket.devices.empty() || test.reserves_on_nodes) {
    ticket.fingerprint = test.fingerprint;
    allow_for_waiting(test, expects_wait, ticket, properties);
  }
  // CTest searches all tests for every property that is set, so a ticket is one only if it must be.
  if (test.shares_scope) {
    properties.emplace_back("ENVIRONMENT", Ticket::variable + test.scope + "=" + ticket.str());
  } else {
    tickets_ += test.scope + " " + ticket.str() + "\n";
  }
  if (test.needs.ranks > 1 && !test.has("PROCESSORS")) {
    properties.emplace_back("PROCESSORS", std::to_string(test.needs.ranks));
  }
  if (!ticket.refusal.empty() && !run_.settings.is_strict(ticket.refusal)) {
    properties.emplace_back("SKIP_REGULAR_EXPRESSION",
                            "gpuguard: " + ticket.refusal + ": " + skip_marker);
  }
  // CTest now sees only the launcher. This keeps "Not Run" for a program that was not built,
  // unless an earlier test may yet build it somewhere that CTest's search would find.
  const bool may_appear =
      test.command[0][0] != '/' && (test.has("FIXTURES_REQUIRED") || test.has("DEPENDS"));
  if (test.program.empty() && !test.name_is_shared && !may_appear) {
    properties.emplace_back("REQUIRED_FILES", test.command[0]);
  }

  if (properties.empty() || invocation_.names_only) return;
  text_ += "_set_tests_properties(" + cmake_string(test.name) + " PROPERTIES";
  for (const auto& [key, value] : properties) text_ += " " + key + " " + cmake_string(value);
  text_ += ")\n";
}

std::string Script::finish(const std::vector<Record>& notices) {
  replace_file(run_.directory + "/" + Ticket::file, tickets_);
  const std::string said = trim(summarize(notices, run_.settings));
  if (said.empty() || invocation_.lists_only) return text_;
  return text_ + "message(NOTICE " + cmake_string(said) + ")\n";
}

}  // namespace gpuguard
