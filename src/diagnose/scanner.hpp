// Collects clues from a test's output as it streams by, in constant memory.
#pragma once

#include <string_view>

#include "diagnose/clues.hpp"
#include "diagnose/lines.hpp"

namespace gpuguard {

class Scanner {
 public:
  // The bytes may be cut anywhere.
  void feed(std::string_view bytes);
  // For a caller that cuts the lines itself.
  void read_line(std::string_view line);
  // Takes in what another part of the same test printed.
  void add(const Clues& other) { clues_.lines.insert(other.lines.begin(), other.lines.end()); }
  const Clues& finish();

 private:
  bool is_own(std::string_view line);
  void follow_case(Clue event);
  void keep_pending();

  LineCutter cutter_;
  Clues clues_;
  std::map<Clue, std::string> pending_;  // from GoogleTest cases that may yet pass
  ClueSet known_ = 0;                    // in either of those
  std::int64_t open_cases_ = 0;          // several, when ranks print side by side
  bool is_in_own_text_ = false;
};

}  // namespace gpuguard
