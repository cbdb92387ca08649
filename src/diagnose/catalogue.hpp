// The tables of causes.hpp made ready for use: every clue numbered, every phrase spelt out.
#pragma once

#include <vector>

#include "diagnose/causes.hpp"

namespace gpuguard {

struct Catalogue {
  struct Entry {
    const Cause* cause;
    Clue printed, symptom;
  };
  struct Wording : Phrase {
    Clue clue;
  };

  std::vector<Entry> entries;
  std::vector<std::pair<const KnownLibrary*, Clue>> library_marks;
  std::vector<Wording> texts;    // to search for
  std::vector<Wording> numbers;  // of errors, to look up after a lead
  size_t clue_count = static_cast<size_t>(Clue::first_numbered);
};

const Catalogue& catalogue();

}  // namespace gpuguard
