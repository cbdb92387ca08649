// The reader of binaries behind `gpuguard inspect`.
#include "gpu/fatbin.hpp"
#include "util/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    gpuguard::coverage(gpuguard::read_containers({data, size}), 90, 13000);
  } catch (const gpuguard::Error&) {
    // Refusing a file is an answer; anything else that goes wrong is a defect.
  }
  return 0;
}
