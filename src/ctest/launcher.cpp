#include "ctest/launcher.hpp"

#include <climits>
#include <cstdlib>

#include "ctest/memcheck.hpp"
#include "ctest/notices.hpp"
#include "exec/guarded_run.hpp"
#include "exec/mpi.hpp"
#include "exec/supervisor.hpp"
#include "gpu/elf.hpp"
#include "model/command.hpp"
#include "util/error.hpp"
#include "util/processes.hpp"
namespace gpuguard {
namespace {

std::string locate(const std::string& program, const Run& run) {
  char directory[PATH_MAX] = ".";
  const char* here = getcwd(directory, sizeof directory) ? directory : ".";
  if (auto path = find_executable(program, here, run.configuration, run.search_path)) return *path;
  throw Error("cannot find the test's program, " + program);
}

Ticket find_ticket(const std::string& address) {
  const std::string scope = base_name(address);
  auto text = environment(Ticket::variable + scope);
  if (!text) {
    const MappedFile file(address.substr(0, address.size() - scope.size()) + Ticket::file);
    const std::string_view lines = file.bytes();
    const size_t start = lines.find(scope + " ");
    if (start == std::string_view::npos) return {};
    const std::string_view rest = lines.substr(start + scope.size() + 1);
    text = rest.substr(0, rest.find('\n'));
  }
  Ticket ticket = Ticket::parse(*text);
  ticket.scope = scope;
  return ticket;
}

void unset_all(const std::string& prefix) {
  Strings names;
  for (char** entry = environ; *entry; ++entry) {
    if (starts_with(*entry, prefix)) names.push_back(split(*entry, '=')[0]);
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

// Reads the device that CTest picked from a pool, and hides our resource variables: Kokkos,
// Ginkgo and others would take them for their own.
void take_grant(Ticket& ticket) {
  if (ticket.pooled) {
    const Strings grant =
        words(environment("CTEST_RESOURCE_GROUP_0_GPUGUARD_MIB").value_or(""), ":,");
    if (grant.size() < 2 || !to_integer(grant[1])) throw Error("CTest granted the test no GPU");
    ticket.devices = {*to_integer(grant[1])};
  }
  unset_all("CTEST_RESOURCE_GROUP_");
}

}  // namespace

void launch(const std::string& address, Strings command) {
  const double started = monotonic_seconds();
  try {
    Ticket ticket = find_ticket(address);
    Run run;
    if (!ticket.run.empty()) run = Run::load(ticket.run);
    // A test whose ctest has just been killed must not slip through unguarded. But when the command
    // is pasted into a shell later, the test simply runs.
    const bool is_from_ctest =
        environment("CTEST_INTERACTIVE_DEBUG_MODE") || environment("DART_TEST_FROM_DART");
    if (is_from_ctest && ticket.run.empty() &&
        access(address.substr(0, address.rfind('/')).c_str(), F_OK) != 0)
      throw Error("the ctest run that planned this test is gone");
    if (ticket.run.empty() ||
        (!is_from_ctest && getppid() != run.ctest && !is_running(run.ctest))) {
      ticket = {};
      run = {};
      run.search_path = environment("PATH").value_or("");
    }
    if (!ticket.refusal.empty()) refuse(ticket, run, ticket.refusal, ticket.reason);

    command.at(0) = locate(command.at(0), run);
    move_valgrind_to_test(address, command);
    for (const std::string& entry : run.workarounds) {
      const size_t equals = entry.find('=');
      setenv(entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str(), 0);
    }
    if (!ticket.run.empty()) prepare_mpi_launcher(command, run);
    if (!ticket.devices.empty()) command = with_rank_step(command, run, ticket.deal_ranks);
    const Strings valgrind = take_valgrind_command();
    command.insert(command.begin(), valgrind.begin(), valgrind.end());

    unset_all(Ticket::variable);
    if (run.own_spec) take_grant(ticket);
    if (ticket.is_watched) run_guarded(command, ticket, run, started);
    execute(command);
    throw system_error("cannot start " + command[0]);
  } catch (const std::exception& error) {
    fail_test(error.what());
  }
}

}  // namespace gpuguard
