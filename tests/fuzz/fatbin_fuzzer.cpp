// A libFuzzer target for the reader behind `gpuguard inspect`. From the top directory:
//
//   clang++ -std=c++17 -g -fsanitize=fuzzer,address,undefined -Isrc tests/fuzz/fatbin_fuzzer.cpp
//       src/binary/*.cpp src/core/{text,system}.cpp src/gpu/images.cpp -o fuzzer
//   ./fuzzer -max_total_time=60 <directory of small CUDA objects>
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
