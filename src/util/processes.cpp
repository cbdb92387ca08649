#include "util/processes.hpp"

#include <map>

#include "util/system.hpp"

namespace gpuguard {

namespace {

// The state and the parent, from "<pid> (<name, which may hold anything>) <state> <parent> ...".
Strings state_and_parent(int pid) {
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  const Strings fields = words(stat.substr(stat.rfind(')') + 1, 32));
  return fields.size() > 1 ? fields : Strings{"X", "0"};
}

// Empty if the kernel keeps no such lists.
Strings children_of(int pid) {
  const std::string threads = "/proc/" + std::to_string(pid) + "/task/";
  std::string children;
  for (const std::string& thread : list_directory(threads))
    children += read_file(threads + thread + "/children").value_or("");
  return words(children);
}

}  // namespace

int parent_of(int pid) {
  return static_cast<int>(to_integer(state_and_parent(pid)[1]).value_or(0));
}

// The state is the first thread's. Another may still run, or be giving back the device's memory.
bool is_running(int pid) {
  return !is_one_of(state_and_parent(pid)[0], {"X", "Z"}) ||
         to_integer(status_field(pid, "status", "Threads")).value_or(0) > 1;
}

bool descends_from(int pid, int ancestor) {
  for (int depth = 0; pid > 0 && depth < 64; ++depth, pid = parent_of(pid)) {
    if (pid == ancestor) return true;
  }
  return false;
}

std::vector<int> descendants_of(int ancestor) {
  std::multimap<int, int> children;
  for (const std::string& name : list_directory("/proc")) {
    const auto pid = static_cast<int>(to_integer(name).value_or(0));
    if (pid > 0) children.emplace(parent_of(pid), pid);
  }
  std::vector<int> found = {ancestor};
  for (size_t i = 0; i < found.size() && i <= children.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  found.erase(found.begin());
  return found;
}

bool is_only_descendant(int pid, int ancestor) {
  return children_of(ancestor) == Strings{std::to_string(pid)} && children_of(pid).empty();
}

std::string process_name(int pid) {
  return printable(trim(read_file("/proc/" + std::to_string(pid) + "/comm").value_or("a process")));
}

std::string status_field(int pid, const std::string& file, const std::string& key) {
  const std::string text = read_file("/proc/" + std::to_string(pid) + "/" + file).value_or("");
  for (const std::string& line : words(text, "\n")) {
    if (starts_with(line, key + ":")) return trim(line.substr(key.size() + 1));
  }
  return "";
}

std::optional<std::int64_t> mpi_rank_of(int pid) {
  for (const std::string& entry : read_arguments("/proc/" + std::to_string(pid) + "/environ")) {
    const std::string name = entry.substr(0, entry.find('='));
    if (is_one_of(name, {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) &&
        name != entry && !environment(name))
      return to_integer(entry.substr(name.size() + 1));
  }
  return std::nullopt;
}

}  // namespace gpuguard
