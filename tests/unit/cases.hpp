#pragma once

#include "util/system.hpp"

// The lines of a table that the CMake side is tested against too.
inline gpuguard::Strings case_lines(const std::string& file) {
  gpuguard::Strings lines;
  const std::string text = gpuguard::read_file(CASES_DIRECTORY "/" + file).value();
  for (const std::string& line : gpuguard::words(text, "\n")) {
    if (line[0] != '#') lines.push_back(line);
  }
  return lines;
}
