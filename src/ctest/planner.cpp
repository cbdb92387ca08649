#include "ctest/planner.hpp"

#include <algorithm>
#include <tuple>

#include "admit/counting.hpp"
#include "admit/ledger.hpp"
#include "ctest/knowledge.hpp"
#include "ctest/resources.hpp"
#include "ctest/script.hpp"
#include "exec/mps_service.hpp"
#include "exec/summary.hpp"
#include "model/command.hpp"
#include "schedule/fitness.hpp"
#include "schedule/order.hpp"
#include "schedule/placement.hpp"
#include "schedule/pool.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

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

// What other runs are doing on this machine.
struct Company {
  std::vector<Claim> claims;
  bool has_other_runs = false;
};

Company find_company(const Run& run, std::vector<Record>& notices) {
  try {
    const Ledger ledger(Ledger::path(run.settings));
    if (ledger.is_inside_claim()) return {};
    return {ledger.others(Ledger::Lock(ledger, 1), notices), ledger.has_other_runs(run.ctest)};
  } catch (const Error&) {
    return {};  // the launchers will say so
  }
}

// What other runs' tests hold comes back when they end, so it counts as this run's to hand out.
Mib budget_of(const Device& device, const std::vector<Claim>& claims) {
  Mib budget = device.free;
  for (const Claim& claim : claims) {
    const auto share = claim.share_on(device.id);
    if (share && claim.state == Claim::State::holding) budget += std::max(*share, claim.used);
  }
  return std::clamp<Mib>(budget, 1, std::max<Mib>(device.total, 1));
}

bool expects_wait(const Ticket& ticket, const Run& run, const std::vector<Claim>& claims) {
  for (size_t i = 0; i < ticket.least.size(); ++i) {
    const Device& device = run.devices[ticket.devices[i]];
    if (ticket.least[i] > device.free) return true;
    for (const Claim& claim : claims) {
      if (claim.share_on(device.id)) return true;
    }
  }
  return false;
}

// Requests add up over tests of one name, so only the largest makes one. The launchers' claims
// keep the others in bounds.
std::vector<bool> choose_requesters(const std::vector<Test>& tests,
                                    const std::vector<Ticket>& tickets) {
  const auto weight = [&](size_t i) {
    return std::tuple(!tickets[i].watch_only, tickets[i].alone, tickets[i].shares);
  };
  std::map<std::string, size_t> largest;
  for (size_t i = 0; i < tests.size(); ++i) {
    size_t& chosen = largest.emplace(tests[i].name, i).first->second;
    if (weight(chosen) < weight(i)) chosen = i;
  }
  std::vector<bool> requests(tests.size());
  for (const auto& [name, i] : largest)
    requests[i] = !tickets[i].shares.empty() && !tickets[i].watch_only;
  return requests;
}

// A test with more ranks than a server takes, or with a device list of its own that the server
// would renumber, stays outside a private MPS.
int mps_clients(const Test& test, const Ticket& ticket, const Run& run) {
  if ((run.mps != Mps::own && run.mps != Mps::site) || !test.needs.mps || ticket.devices.empty())
    return 0;
  const int clients = ranks_on(test.needs, 0);
  const bool keeps_numbering = ticket.bind || (!test.own_environment("CUDA_VISIBLE_DEVICES") &&
                                               !environment("CUDA_VISIBLE_DEVICES"));
  const bool suits = clients <= mps_client_limit(run.devices[ticket.devices[0]]) &&
                     keeps_numbering && !ticket.watch_only;
  return suits || run.mps == Mps::site ? clients : 0;
}

// The test still runs, outside strict mode: a skip would hide that the build is wrong.
void check_code(const Test& test, Ticket& ticket, const Run& run, int driver,
                std::vector<Record>& notices) {
  if (ticket.devices.empty() || ticket.watch_only) return;
  const auto misfit = code_misfit(test, run.devices[ticket.devices[0]], driver);
  if (!misfit) return;
  notices.push_back(notice(misfit->id, test.name, misfit->reason));
  if (!run.settings.is_strict(misfit->id)) return;
  ticket.refusal = misfit->id;
  ticket.reason = misfit->reason;
}

void note_what_will_fail(const Test& test, const Ticket& ticket, const Run& run, bool has_summary,
                         std::vector<Record>& notices) {
  if (!ticket.refusal.empty() && !has_summary) {
    notices.push_back(notice(ticket.refusal, test.name, ticket.reason));
  }
  if (ticket.bind && run.devices[ticket.devices[0]].mode == ComputeMode::exclusive &&
      ranks_on(test.needs, 0) > 1) {
    notices.push_back(notice(
        "gpu-exclusive-mode", test.name,
        "several ranks share a GPU in exclusive compute mode, which lets in only the first"));
  }
}

}  // namespace

std::string plan_run(const TestList& list, const Invocation& invocation, const Inventory& inventory,
                     Run run, std::vector<Record> notices) {
  run.jobs = invocation.jobs;
  run.driver = inventory.driver;
  Script script(run, invocation);
  if (!invocation.lists_only &&
      std::any_of(list.tests.begin(), list.tests.end(),
                  [](const Test& test) { return mpiexec_in(test.command).has_value(); })) {
    run.scratch = make_scratch_directory();
  }
  if (!inventory.known) {
    run.save();
    for (const Test& test : list.tests) {
      script.guard(test, {},
                   test.needs.gpu ? Properties{{"RESOURCE_LOCK", single_lock}} : Properties{},
                   false);
    }
    notices.push_back(notice("gpu-one-at-a-time", "",
                             "GPU tests run one at a time, because " + inventory.reason +
                                 ". GPUGUARD_DEVICES can describe the GPUs instead"));
    return script.finish(notices);
  }

  const Pool pool = choose_pool(inventory, list.build.text("images"), list.build.text("ptx"));
  notices.insert(notices.end(), pool.notices.begin(), pool.notices.end());
  run.devices = pool.devices;
  if (inventory.is_narrowed) {
    Strings tokens;
    for (const Device& device : inventory.devices) tokens.push_back(device.token);
    run.workarounds.push_back("CUDA_VISIBLE_DEVICES=" + join(tokens, ","));
  }
  learn_about_devices(list, run);
  choose_mps(run, notices);
  const Scheme scheme = run.devices.empty() ? Scheme{} : choose_scheme(list, invocation, run);
  const Company company = run.devices.empty() ? Company() : find_company(run, notices);
  const std::vector<Claim>& claims = company.claims;
  std::vector<Mib> budgets;
  for (const Device& device : run.devices) budgets.push_back(budget_of(device, claims));
  Placer placer(run.devices, scheme.budgets.value_or(budgets), run.settings, pool.why_none,
                scheme.groups && !scheme.budgets, inventory.driver);
  std::vector<Ticket> tickets = placer.place(list.tests);
  for (size_t i = 0; i < tickets.size(); ++i)
    tickets[i].clients = mps_clients(list.tests[i], tickets[i], run);
  const std::vector<double> costs =
      start_order(list.tests, tickets, placer.budgets(), run, invocation.jobs);

  run.own_spec = scheme.groups;
  run.driver_path = prepare_counting(run.directory, inventory, run.settings);
  run.save();
  if (run.settings.is_on("ENFORCE", false) && run.driver_path.empty() && !run.devices.empty() &&
      run.mps != Mps::own && run.mps != Mps::site) {
    notices.push_back(notice("gpu-budget-unenforced", "",
                             "GPUGUARD_ENFORCE has no effect: it needs counted allocations, on a "
                             "driver for CUDA 12 or later"));
  }
  if (scheme.groups && !scheme.budgets) {
    replace_file(run.directory + "/spec.json", spec_json(placer.budgets(), placer.pooled()));
    script.use_spec(run.directory + "/spec.json");
  }

  Lanes lanes;
  const std::vector<bool> requests = choose_requesters(list.tests, tickets);
  for (size_t i = 0; i < tickets.size(); ++i) {
    Properties properties;
    if (requests[i] && scheme.groups) {
      properties = {{"RESOURCE_GROUPS", resource_groups(tickets[i], placer.budgets())}};
    } else if (requests[i]) {
      properties = {{"RESOURCE_LOCK", lanes.locks(tickets[i], placer.budgets())}};
    }
    if (costs[i] > 0) properties.emplace_back("COST", fixed(costs[i], 3));
    check_code(list.tests[i], tickets[i], run, inventory.driver, notices);
    script.guard(list.tests[i], tickets[i], properties,
                 company.has_other_runs || expects_wait(tickets[i], run, claims));
    note_what_will_fail(list.tests[i], tickets[i], run, invocation.has_summary, notices);
  }
  return script.finish(notices);
}

}  // namespace gpuguard
