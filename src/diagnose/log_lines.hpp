// The lines that CTest and CI services put around the output of tests.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpuguard {

// Without what GitHub, GitLab, Jenkins, TeamCity or a Docker build put in front.
std::string_view without_stamp(std::string_view line);
// Without the tags for CDash that it starts with.
std::string_view without_measurement(std::string_view line);

// How many ranks a test's command asks of its MPI launcher; 1 if it does not say.
int ranks_in_command(std::string_view command);

struct TestLine {
  std::int64_t number = 0;
  std::string_view name;
  std::string_view status;  // of a result: "Passed", "Timeout", "Exception: SegFault"
};

// Each takes a line without its indent.
std::optional<TestLine> parse_start(std::string_view line);   // "Start 3: fft"
std::optional<TestLine> parse_result(std::string_view line);  // "1/4 Test #3: fft ...***Failed"

}  // namespace gpuguard
