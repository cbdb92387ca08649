#include "diagnose/scanner.hpp"

#include "diagnose/word_index.hpp"
#include "diagnose/wording.hpp"

namespace gpuguard {
namespace {

constexpr bool phrases_are_long_enough() {
  for (const Phrase& phrase : phrases) {
    if (phrase.text.size() < shortest_phrase) return false;
  }
  return true;
}
static_assert(phrases_are_long_enough());

// Enough after the phrase for the figures that some allocators add.
std::string excerpt(std::string_view line, size_t at) {
  constexpr size_t lead = 100, length = 600;
  if (at <= lead) return std::string(without_indent(line).substr(0, length));
  return "..." + std::string(line.substr(at - lead, length));
}

}  // namespace

void Scanner::feed(std::string_view bytes) {
  cutter_.feed(bytes, [this](std::string_view line, bool) { read_line(line); });
}

// GpuGuard's explanations quote errors, and are no evidence themselves.
bool Scanner::is_own(std::string_view line) {
  std::string_view text = without_indent(line);
  if (is_in_own_text_ && (take_prefix(text, "Evidence: ") || take_prefix(text, "Fix: ")))
    return true;
  is_in_own_text_ = take_prefix(text, "gpuguard: ");
  return is_in_own_text_;
}

void Scanner::read_line(std::string_view line) {
  static const WordIndex<Phrase, 4, shortest_phrase - 3> index(phrases);
  if (is_own(line)) return;
  Wording wording(line);
  bool names_a_case = false;
  index.search(line, [&](const Phrase& phrase, size_t at) {
    const bool is_open_ended = phrase.form == Form::cuda_code || phrase.form == Form::cufft_code ||
                               phrase.form == Form::read_errno;
    if (names_a_case || (!is_open_ended && (known_ & clue_bit(phrase.clue)) != 0)) return;
    const std::optional<Clue> clue = wording.judge(phrase, at);
    if (!clue || (known_ & clue_bit(*clue)) != 0) return;
    if (phrase.form == Form::marker) {
      names_a_case = true;
      follow_case(*clue);
    } else {
      known_ |= clue_bit(*clue);
      (open_cases_ > 0 ? pending_ : clues_.lines).emplace(*clue, excerpt(line, at));
    }
  });
}

void Scanner::follow_case(Clue event) {
  open_cases_ = std::max<std::int64_t>(0, open_cases_ + (event == Clue::case_began ? 1 : -1));
  if (event == Clue::case_failed) keep_pending();
  if (open_cases_ > 0) return;
  for (const auto& entry : pending_) {
    clues_.excused |= clue_bit(entry.first);
    known_ &= ~clue_bit(entry.first);
  }
  pending_.clear();
}

void Scanner::keep_pending() {
  clues_.lines.insert(pending_.begin(), pending_.end());
  pending_.clear();
}

const Clues& Scanner::finish() {
  cutter_.finish([this](std::string_view line, bool) { read_line(line); });
  keep_pending();
  return clues_;
}

}  // namespace gpuguard
