// What kinds of word a line holds: of failure, of the GPU, of something expected.
#pragma once

#include <string_view>

namespace gpuguard {

namespace tone {
constexpr unsigned failure = 1, gpu = 2, host = 4, kernel = 8, launcher = 16, harmless = 32,
                   expected = 64, outcome = 128, compiler = 256;
}

struct Tones {
  unsigned found = 0;
  size_t outcome_at = std::string_view::npos;  // of "got" in "expected this, but got that"
};

Tones tones_of(std::string_view line);

}  // namespace gpuguard
