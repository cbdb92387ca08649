// From a failed test's clues and circumstances to its likely cause.
#pragma once

#include <string>
#include <vector>

#include "diagnose/circumstances.hpp"
#include "diagnose/clues.hpp"

namespace gpuguard {

struct Explanation {
  std::string id;
  std::string cause;  // one short sentence
  Strings evidence;
  std::string fix;

  // Whole lines, safe for a terminal and free of the tags that CTest reads in a test's output.
  std::string str() const;
};

// Text from elsewhere as str() prints it: valid UTF-8 on one line, with CTest's tags broken.
std::string inert(std::string_view text);

// The most likely first, and at most two; none without evidence.
std::vector<Explanation> diagnose(const Clues& clues, const Circumstances& circumstances);
// What harms even a test that passed: a long sleep, or ranks that never met.
std::vector<Explanation> diagnose_passed(const Clues& clues, const Circumstances& circumstances);
// With the first fatal line of the output, if `clues` has one.
Explanation no_cause_found(const Circumstances& circumstances, const Clues& clues = {});

// Whether a message with this id says why a test failed.
bool is_cause_id(std::string_view id);

}  // namespace gpuguard
