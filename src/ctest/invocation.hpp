// What the command line of the running ctest says. CTest tells its scripts none of this.
#pragma once

#include <string>

#include "util/text.hpp"

namespace gpuguard {

struct Invocation {
  bool lists_only = false;     // -N or --show-only
  bool names_only = false;     // a listing that shows no property
  std::string spec_file;       // --resource-spec-file
  bool may_have_spec = false;  // a preset or a script may name one
  bool has_summary = false;    // our line is in the CTestCustom file that it reads
  int jobs = 1;                // -j or CTEST_PARALLEL_LEVEL
  double timeout = 0;          // of tests with no TIMEOUT; 0 if there is none, or it is unknown
};

// `has_open_level`: this CTest takes a missing or zero level for all processors, and not for one.
Invocation read_invocation(const Strings& arguments, const std::string& source_directory,
                           bool has_open_level);

}  // namespace gpuguard
