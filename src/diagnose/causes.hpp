// The rules behind diagnose(). Each gives its cause, or nothing if its evidence is lacking.
#pragma once

#include <optional>

#include "diagnose/diagnosis.hpp"

namespace gpuguard {

using Suspicion = std::optional<Explanation>;

// One failed test.
struct Failure {
  const Clues& clues;
  const Circumstances& around;
  DriverAnswers driver;  // all quiet if the counter was not in the test

  const Finding* finding(std::string_view id) const;
  // A line of evidence for each of these clues that the output has.
  Strings quote(std::initializer_list<Clue> wanted) const;
  // The explanation, if the output has that clue.
  Suspicion if_printed(Clue clue, const char* id, const char* cause, const char* fix) const;
  bool is_card_full() const;
};

Suspicion suspect_budget(const Failure& failure);
Suspicion suspect_full_card(const Failure& failure);
Suspicion suspect_device_heap(const Failure& failure);

Suspicion suspect_driver(const Failure& failure);
Suspicion suspect_images(const Failure& failure);
Suspicion suspect_exclusive_mode(const Failure& failure);

Suspicion suspect_launcher(const Failure& failure);
Suspicion suspect_device_buffers(const Failure& failure);
Suspicion suspect_shared_memory(const Failure& failure);
Suspicion suspect_finalize_sleep(const Failure& failure);

// "a, b, c and 4 more".
std::string some_of(const Strings& names);

}  // namespace gpuguard
