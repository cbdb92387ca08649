#pragma once

#include <map>
#include <string>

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

}  // namespace gpuguard
