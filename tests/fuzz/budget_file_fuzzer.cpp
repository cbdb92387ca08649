// A budget file is refused, or else what `--write` makes of it reads back the same.
#include <cstdlib>

#include "model/budget_file.hpp"
#include "util/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using gpuguard::BudgetFile;
  BudgetFile file;
  try {
    file = BudgetFile::parse({data, size}, "input");
  } catch (const gpuguard::Error&) {
    return 0;
  }
  file.find("solver.large");
  const std::string written = file.str();
  if (BudgetFile::parse(written, "written").str() != written) std::abort();
  return 0;
}
