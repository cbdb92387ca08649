// All of `gpuguard explain`, from the log's encoding to the causes.
#include "cli/commands.hpp"
#include "util/error.hpp"
#include "util/system.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto log = gpuguard::memory_file("log");
  gpuguard::write_all(log.get(), {data, size});
  try {
    gpuguard::explain_command({"/proc/self/fd/" + std::to_string(log.get())});
  } catch (const gpuguard::Error&) {
    // Not a log.
  }
  return 0;
}
