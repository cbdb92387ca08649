// Reading a test's srun command.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "util/text.hpp"

namespace gpuguard {

struct Srun {
  size_t position = 0;  // of srun in the command
  // Of the one program that it starts. Nothing with several programs, or inside a shell string.
  std::optional<size_t> program;
  std::map<std::string, std::string> options;  // by long name, without dashes
  // It is given to a script or program, which may read the words after it or run them many times.
  bool is_argument = false;

  // Whether any of these is given, as an option or in the variable that srun reads for it.
  bool has(std::initializer_list<const char*> names) const;
};

std::optional<Srun> find_srun(const Strings& command);

}  // namespace gpuguard
