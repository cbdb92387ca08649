#include "diagnose/hang/debugger.hpp"

#include <csignal>

#include "util/executables.hpp"
#include "util/subprocess.hpp"

namespace gpuguard {
namespace {

// Both print "#<n>  0x<address> <function> ..."; eu-stack puts the source on the next line.
Strings frames_in(const std::string& output) {
  Strings frames;
  for (const std::string& line : words(output, "\n")) {
    Strings fields = words(line);
    if (starts_with(line, "    /") && !frames.empty()) frames.back() += " at " + trim(line);
    if (line[0] != '#' || fields.size() < 2) continue;
    if (fields[0] == "#0") frames.clear();  // gdb shows the innermost frame when it attaches, too
    size_t first = starts_with(fields[1], "0x") ? 2 : 1;
    if (first < fields.size() && fields[first] == "in") ++first;
    frames.push_back(
        join({fields.begin() + static_cast<std::ptrdiff_t>(first), fields.end()}, " "));
  }
  return frames;
}

}  // namespace

std::map<int, Strings> debugger_stacks(const std::vector<int>& pids, const std::string& search_path,
                                       double limit) {
  const auto gdb = find_on_path("gdb", search_path);
  const auto eu_stack = find_on_path("eu-stack", search_path);
  if (!gdb && !eu_stack) return {};
  std::vector<Strings> commands;
  for (const int pid : pids) {
    const std::string id = std::to_string(pid);
    commands.push_back(gdb ? Strings{*gdb, "-nx", "-batch", "-iex", "set auto-load off", "-iex",
                                     "set print frame-arguments none", "-p", id, "-ex",
                                     "backtrace 48"}
                           : Strings{eu_stack.value_or(""), "-1", "-s", "-n", "0", "-p", id});
  }
  const auto outputs = capture_all(commands, "", limit);
  std::map<int, Strings> stacks;
  for (size_t i = 0; i < pids.size(); ++i) {
    // A debugger that is killed as it attaches can leave its process stopped.
    if (!outputs[i]) kill(pids[i], SIGCONT);
    const Strings frames = frames_in(outputs[i].value_or(""));
    if (frames.size() > 1) stacks[pids[i]] = frames;
  }
  return stacks;
}

}  // namespace gpuguard
