#pragma once

#include <map>
#include <string>

#include "model/settings.hpp"
#include "util/text.hpp"

namespace gpuguard {

struct Options {
  std::map<std::string, std::string> given;
  Strings operands;

  bool has(const std::string& name) const { return given.count(name) > 0; }
};

// In `known`, "--name=" takes a value, as `--name x` or `--name=x`. Errors quote `usage`.
Options parse_options(const Strings& arguments, const Strings& known, size_t most_operands,
                      const std::string& usage);

// The environment's, for a command that has no build tree. Prints a notice for each misspelt one,
// and throws an Error for a bad value.
Settings read_settings();

}  // namespace gpuguard
