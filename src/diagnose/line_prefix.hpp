// What srun -l, docker compose or any other tool puts before every line of a log.
#pragma once

#include <string>
#include <string_view>

namespace gpuguard {

// Learns it from the lines that CMake and CTest are known to print. Its numbers may vary.
class LinePrefix {
 public:
  std::string_view strip(std::string_view line);

  // Cleared while tests run, since a test may print such lines under CTest's own prefix.
  bool may_change = true;

 private:
  void learn(std::string_view line);

  std::string text_;  // without the blanks at either end
  size_t gap_ = 0;    // the blanks after it
};

}  // namespace gpuguard
