#include "plan/planner.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/system.hpp"
#include "plan/placement.hpp"
#include "plan/pool.hpp"
#include "plan/resources.hpp"
#include "run/command_line.hpp"
#include "run/summary.hpp"

namespace gpuguard {
namespace {

// The lock that cmake/Modules/detail/ctest/runtime.cmake uses when there is no companion.
constexpr const char* single_lock = "gpuguard_gpu";

std::string cmake_string(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '$' || c == '\r') result += '\\';
    result += c == '\r' ? 'r' : c;
  }
  return result + "\"";
}

struct Scheme {
  bool groups = false;                      // resource groups, rather than locks
  std::optional<std::vector<Mib>> budgets;  // from a spec of ours that the user passed
};

Scheme choose_scheme(const TestList& list, const Invocation& invocation, const Run& run) {
  const Scheduler wanted = run.settings.scheduler();
  if (wanted == Scheduler::locks) return {};
  const std::string user_spec =
      invocation.spec_file.empty() ? list.build.text("spec") : invocation.spec_file;
  Scheme scheme;
  std::string obstacle;
  if (list.foreign_resources) {
    obstacle = "some tests have RESOURCE_GROUPS of their own";
  } else if (!user_spec.empty()) {
    scheme.budgets = budgets_in_spec(read_file(user_spec).value_or(""), run.devices.size());
    if (!scheme.budgets)
      obstacle = user_spec + " was not written by `gpuguard devices` for these GPUs";
  }
  if (wanted == Scheduler::spec && !obstacle.empty()) {
    throw bad_input("GPUGUARD_SCHEDULER is 'spec', but " + obstacle, "GPUGUARD_SCHEDULER=auto");
  }
  scheme.groups = obstacle.empty() && (wanted == Scheduler::spec || !invocation.may_have_spec);
  return scheme;
}

class Script {
 public:
  explicit Script(const Run& run) : run_(run) {}

  void say(const Record& entry) { notices_.push_back(entry); }
  void line(const std::string& code) { text_ += code + "\n"; }

  void guard(const Test& test, Ticket ticket, Strings properties) {
    const auto add = [&](const char* key, const std::string& value) {
      properties.insert(properties.end(), {key, cmake_string(value)});
    };
    ticket.run = run_.directory;
    add("ENVIRONMENT", std::string(Ticket::variable) + "=" + ticket.str());
    if (test.needs.ranks > 1 && !test.has("PROCESSORS")) {
      add("PROCESSORS", std::to_string(test.needs.ranks));
    }
    if (!ticket.refusal.empty() && !run_.settings.is_strict(ticket.refusal)) {
      add("SKIP_REGULAR_EXPRESSION", "gpuguard: " + ticket.refusal + ": " + skip_marker);
    }
    // CTest now sees only the launcher. This keeps "Not Run" for a program that was not built.
    if (!test.name_is_shared && !find_executable(test.command[0], test.working_directory(),
                                                 run_.configuration, run_.search_path)) {
      add("REQUIRED_FILES", test.command[0]);
    }
    line("_set_tests_properties(" + cmake_string(test.name) + " PROPERTIES " +
         join(properties, " ") + ")");
  }

  std::string finish(bool quiet) {
    const std::string said = trim(summarize(notices_, run_.settings));
    if (!said.empty() && !quiet) line("message(NOTICE " + cmake_string(said) + ")");
    return text_;
  }

 private:
  const Run& run_;
  std::string text_;
  std::vector<Record> notices_;
};

double timeout_of(const Test& test, const Invocation& invocation) {
  return test.has("TIMEOUT") ? to_number(test.property("TIMEOUT")).value_or(0) : invocation.timeout;
}

void plan_without_devices(const TestList& list, const std::string& reason, Script& script) {
  for (const Test& test : list.tests) {
    Ticket ticket;
    ticket.test = test.name;
    script.guard(test, ticket, test.needs.gpu ? Strings{"RESOURCE_LOCK", single_lock} : Strings{});
  }
  script.say(notice("gpu-one-at-a-time", "",
                    "GPU tests run one at a time, because " + reason +
                        ". GPUGUARD_DEVICES can describe the GPUs instead"));
}

}  // namespace

std::string plan_run(const TestList& list, const Invocation& invocation, const Inventory& inventory,
                     Run run) {
  const Pool pool = choose_pool(inventory, list.build.text("images"), list.build.text("ptx"));
  run.devices = pool.devices;
  Script script(run);
  if (!inventory.known) {
    run.save();
    plan_without_devices(list, inventory.reason, script);
    return script.finish(invocation.lists_only);
  }
  for (const Record& entry : pool.notices) script.say(entry);

  const Scheme scheme = run.devices.empty() ? Scheme{} : choose_scheme(list, invocation, run);
  std::vector<Mib> budgets;
  for (const Device& device : run.devices) budgets.push_back(std::max<Mib>(device.free, 1));
  Placer placer(run.devices, scheme.budgets.value_or(budgets), run.settings, pool.why_none,
                scheme.groups && !scheme.budgets);
  std::vector<Ticket> tickets = placer.place(list.tests);

  run.own_spec = scheme.groups;
  run.save();
  if (scheme.groups && !scheme.budgets) {
    const std::string spec = run.directory + "/spec.json";
    replace_file(spec, spec_json(placer.budgets(), placer.pooled()));
    script.line("set(CTEST_RESOURCE_SPEC_FILE " + cmake_string(spec) + ")");
  }

  Lanes lanes;
  for (size_t i = 0; i < tickets.size(); ++i) {
    Ticket& ticket = tickets[i];
    ticket.timeout = timeout_of(list.tests[i], invocation);
    Strings properties;
    if (!ticket.devices.empty() && scheme.groups) {
      properties = {"RESOURCE_GROUPS", cmake_string(resource_groups(ticket, placer.budgets()))};
    } else if (!ticket.devices.empty()) {
      properties = {"RESOURCE_LOCK", cmake_string(lanes.locks(ticket, placer.budgets()))};
    }
    script.guard(list.tests[i], ticket, properties);
  }
  return script.finish(invocation.lists_only);
}

}  // namespace gpuguard
