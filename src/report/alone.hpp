// Why tests had a GPU to themselves, and what would let them share it.
#pragma once

#include <string>
#include <vector>

#include "report/history.hpp"

namespace gpuguard::reporting {

// The reason of a claim that is alone, in a journal of any format.
std::string why_alone_in(const Record& event);

struct AloneReason {
  std::string label;   // a few words
  std::string cause;   // follows "ran alone, because"
  std::string remedy;  // a sentence, with commands between backticks
  // It is neither what the user asked for, nor the subject of another notice.
  bool is_news = true;
};

AloneReason alone_reason(const std::string& why, const Run& run);

struct AloneGroup {
  AloneReason reason;
  Strings tests;
  double seconds = 0;  // that they held GPUs, summed
};

// One for each reason, the longest first.
std::vector<AloneGroup> group_alone(const History& history);

// For the summary after a run. There are none unless other tests could have run meanwhile.
Notices alone_notices(const Run& run, const std::vector<Record>& journal);

}  // namespace gpuguard::reporting
