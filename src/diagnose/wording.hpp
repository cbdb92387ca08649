// Tells a line that reports an error from one that only mentions it.
#pragma once

#include <optional>
#include <string_view>

#include "diagnose/phrases.hpp"
#include "diagnose/tones.hpp"

namespace gpuguard {

class Wording {
 public:
  explicit Wording(std::string_view line) : line_(line) {}
  // The clue that `phrase`, found at `at`, amounts to on this line.
  std::optional<Clue> judge(const Phrase& phrase, size_t at);

 private:
  bool has(unsigned tones);
  bool is_outcome(size_t at) const;
  bool is_code() const;
  bool is_excused(size_t at);
  bool fits(const Phrase& phrase, size_t at);
  std::optional<Clue> refine(const Phrase& phrase, size_t at);

  std::string_view line_;
  std::optional<Tones> tones_;  // found when first needed
};

}  // namespace gpuguard
