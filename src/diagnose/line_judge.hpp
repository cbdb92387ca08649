// Tells a line that reports an error from one that only mentions it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "diagnose/phrase.hpp"
#include "diagnose/word_kinds.hpp"

namespace gpuguard {

class LineJudge {
 public:
  // `follows_gpu_heading`: an earlier line announced an error of the GPU.
  LineJudge(std::string_view line, bool follows_gpu_heading)
      : line_(line), follows_gpu_heading_(follows_gpu_heading) {}

  // Whether `phrase`, found at `at`, has its form on this line.
  bool fits(const Phrase& phrase, size_t at);
  // The number of the error that a lead at `at` introduces; -1 if it introduces none.
  std::int64_t number_after(const Phrase& lead, size_t at);
  bool has_one_of(std::string_view choices) const;
  bool names_gpu() { return follows_gpu_heading_ || has(word_kind::gpu); }
  bool names_kernel() { return has(word_kind::kernel); }
  // Whether something other than a full GPU is behind a failed allocation.
  bool rules_out_full_gpu();

 private:
  bool has(unsigned kinds);
  bool is_outcome(size_t at) const;
  bool is_code() const;
  bool is_excused(size_t at);
  bool has_form(const Phrase& phrase, size_t at);

  std::string_view line_;
  bool follows_gpu_heading_;
  std::optional<WordKinds> kinds_;  // found when first needed
};

}  // namespace gpuguard
