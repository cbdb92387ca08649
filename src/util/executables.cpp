#include "util/executables.hpp"

#include "util/system.hpp"

namespace gpuguard {

std::optional<std::string> find_executable(const std::string& name, const std::string& directory,
                                           const std::string& configuration,
                                           const std::string& search_path) {
  const std::string file = base_name(name);
  const std::string folder = name.substr(0, name.size() - file.size());
  Strings candidates = {name};
  if (configuration.empty()) {
    for (const char* guess : {"Release", "Debug", "MinSizeRel", "RelWithDebInfo"}) {
      candidates.push_back(folder + guess + "/" + file);
    }
  } else {
    candidates.push_back(folder + configuration + "/" + file);
    candidates.push_back(configuration + "/" + name);
  }
  for (const std::string& candidate : candidates) {
    std::string path = starts_with(candidate, "/") ? candidate : directory + "/" + candidate;
    if (is_file(path)) return path;
  }
  for (const std::string& entry : folder.empty() ? words(search_path, ":") : Strings()) {
    std::string path = (entry[0] == '/' ? entry : directory + "/" + entry) + "/" + file;
    if (is_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

std::optional<std::string> find_on_path(const std::string& name, const std::string& search_path) {
  return find_executable(name, "/nonexistent", "", search_path);
}

bool can_start(const std::string& path) {
  if (access(path.c_str(), X_OK) != 0) return false;
  const std::string head = read_file(path, 256).value_or("");
  if (!starts_with(head, "#!")) return true;
  const Strings line = words(head.substr(2, head.find('\n') - 2), " \t");
  return line.empty() || line[0][0] != '/' || access(line[0].c_str(), X_OK) == 0;
}

}  // namespace gpuguard
