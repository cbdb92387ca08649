// The reader of report.json, presets and resource spec files.
#include "util/json.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  gpuguard::parse_json({data, size});
  return 0;
}
