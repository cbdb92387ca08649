#pragma once

#include <optional>
#include <string>

namespace gpuguard {

// Looks for a program as given and in the configuration's subdirectory, both relative to
// `directory`, and then, for a bare name, in `search_path`.
std::optional<std::string> find_executable(const std::string& name, const std::string& directory,
                                           const std::string& configuration,
                                           const std::string& search_path);
std::optional<std::string> find_on_path(const std::string& name, const std::string& search_path);

// False for a file with no run bit, and for a script whose interpreter is missing.
bool can_start(const std::string& path);

}  // namespace gpuguard
