// What the command line of the running ctest says. CTest tells its scripts none of this.
#pragma once

#include <string>

#include "core/text.hpp"

namespace gpuguard {

struct Invocation {
  bool lists_only = false;     // -N or --show-only
  std::string spec_file;       // --resource-spec-file
  bool may_have_spec = false;  // a preset or a script may name one
  double timeout = 0;          // --timeout
};

Invocation read_invocation(const Strings& arguments, const std::string& source_directory);

}  // namespace gpuguard
