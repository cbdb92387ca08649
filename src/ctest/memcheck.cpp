#include "ctest/memcheck.hpp"

#include <algorithm>
#include <cstdlib>

#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr const char* variable = "GPUGUARD_VALGRIND";

}  // namespace

void move_valgrind_to_test(const std::string& address, const Strings& command) {
  if (environment(variable) ||
      !contains(environment("LD_PRELOAD").value_or(""), "vgpreload_core")) {
    return;
  }
  // Valgrind hides itself from the process's command line, but not from the thread's.
  const Strings own = read_arguments("/proc/self/cmdline");
  Strings valgrind = read_arguments("/proc/self/task/" + std::to_string(getpid()) + "/cmdline");
  if (own.empty() || valgrind.size() <= own.size()) return;
  valgrind.resize(valgrind.size() - own.size());
  const std::string options = join(valgrind, " ") + environment("VALGRIND_OPTS").value_or("");
  if (contains(options, "--trace-children=yes")) return;  // it follows us into the test anyway

  set_environment(variable, join(valgrind, "\x1f"));
  Strings again = {own[0], "run", address};
  again.insert(again.end(), command.begin(), command.end());
  execute(again);
  unsetenv(variable);
}

Strings take_valgrind_command() {
  Strings valgrind = split(environment(variable).value_or(""), '\x1f');
  unsetenv(variable);
  return valgrind;
}

}  // namespace gpuguard
