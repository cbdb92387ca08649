#include "diagnose/wording.hpp"

#include "diagnose/lines.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

// Whether the words around "out of memory" make a topic of it.
bool is_about_memory(std::string_view before, std::string_view after) {
  static constexpr std::string_view leads[] = {"run ", "not ", "no ", " 0 "};
  static constexpr std::string_view nouns[] = {" test", " handl", " errors", " case", " path"};
  for (const std::string_view lead : leads) {
    if (ends_with(before, lead)) return true;
  }
  for (const std::string_view noun : nouns) {
    // A file's name may follow, as in "out of memory test.cu 41".
    if (take_prefix(after, noun)) return !contains(after.substr(0, after.find(' ')), ".c");
  }
  return ends_with(before, " is ") && (contains(before, " if ") || contains(before, " when "));
}

bool is_about_pointer(std::string_view assertion) {
  const std::string text = lower(assertion.substr(0, std::min<size_t>(assertion.find('`'), 80)));
  return std::all_of(text.begin(), text.end(), is_name_part) || ends_with(text, "!= 0") ||
         contains(text, "null") || contains(text, "alloc") || contains(text, "heap");
}

// The number that follows, after a few signs or the word "code"; -1 if there is none.
std::int64_t number_after(std::string_view text) {
  for (int pass = 0; pass < 2; ++pass) {
    while (!text.empty() && !is_name_part(text[0]) && text[0] != '-') text.remove_prefix(1);
    take_prefix(text, "code");
  }
  const std::int64_t number = take_number(text);
  return !text.empty() && is_name_part(text[0]) ? -1 : number;
}

std::optional<Clue> clue_of_cuda_error(std::int64_t code) {
  if (code == 2) return Clue::gpu_memory;
  if (code == 34) return Clue::driver_stub;
  if (code == 35) return Clue::driver_too_old;
  if (code == 46) return Clue::device_busy;
  if (code == 100) return Clue::no_device;
  if (code == 209) return Clue::no_image;
  if (code == 222) return Clue::ptx_too_new;
  if (code == 700) return Clue::illegal_access;
  if (code == 803 || code == 804) return Clue::driver_mismatch;
  if (code >= 805 && code <= 811) return Clue::mps_refusal;
  return std::nullopt;
}

std::optional<Clue> clue_of_cufft_status(std::string_view text) {
  text = text.substr(0, 160);
  static constexpr std::string_view leads[] = {"error", "code", "returned", "status", "failed"};
  for (const std::string_view lead : leads) {
    const size_t at = text.find(lead);
    const auto code =
        at == std::string_view::npos ? -1 : number_after(text.substr(at + lead.size()));
    if (code == 2) return Clue::gpu_memory;
    if (code == 5 || code == 8) return Clue::cufft_failure;
  }
  return std::nullopt;
}

}  // namespace

bool Wording::has(unsigned tones) {
  if (!tones_) tones_ = tones_of(line_);
  return (tones_->found & tones) != 0;
}

bool Wording::is_outcome(size_t at) const { return tones_ && tones_->outcome_at < at; }

bool Wording::is_code() const {
  std::string_view text = without_indent(line_);
  if (text.back() == '{') return true;
  if (text.back() == ';' && (ends_with(text, ");") || ends_with(text, "\";"))) return true;
  static constexpr std::string_view leads[] = {"//",      "/*",   "#define", "case ",
                                               "return ", "if (", "+ "};
  for (const std::string_view lead : leads) {
    if (take_prefix(text, lead)) return true;
  }
  return take_number(text) >= 0 && take_prefix(text, " | ");
}

bool Wording::is_excused(size_t at) {
  return has(tone::compiler | tone::harmless) || (has(tone::expected) && !is_outcome(at));
}

bool Wording::fits(const Phrase& phrase, size_t at) {
  const std::string_view before = line_.substr(0, at);
  const std::string_view after = line_.substr(at + phrase.text.size());
  switch (phrase.form) {
    case Form::frame:
      return contains(before.substr(at - std::min<size_t>(at, 200)), "0x") ||
             contains(after.substr(0, 60), "+0x");
    case Form::with_number:
      return !after.empty() && after.find_first_not_of("0123456789") == std::string_view::npos;
    case Form::launcher:
      return has(tone::launcher) && !has(tone::compiler);
    case Form::name:
      if (!after.empty() && (is_name_part(after[0]) || after[0] == '/')) return false;
      if (at > 0 && (is_name_part(before.back()) || before.back() == '.' || before.back() == '/'))
        return false;
      if (ends_with(before, "== ") || ends_with(before, "!= ")) return false;
      // With no word of failure, it must be given as a call's result: "cudaMalloc: <name>".
      return !is_excused(at) && (has(tone::failure) || is_outcome(at) || ends_with(before, "): ") ||
                                 starts_with(after, ": "));
    case Form::memory:
      if (is_about_memory(before, after)) return false;
      return !is_excused(at) && (has(tone::failure) || (at == 0 && after.size() < 2) ||
                                 ends_with(before, ": ") || ends_with(before, "CUDA "));
    case Form::assertion:
      return has(tone::kernel) && !is_about_pointer(after);
    case Form::gpu_error:
      return has(tone::gpu) && !is_excused(at);
    case Form::kernel:
      return (has(tone::kernel) || after == ".") && !is_excused(at);
    case Form::message:
    case Form::read_errno:
      return !has(tone::compiler);
    default:
      return !is_excused(at);
  }
}

std::optional<Clue> Wording::refine(const Phrase& phrase, size_t at) {
  const std::string_view after = line_.substr(at + phrase.text.size(), 200);
  if (phrase.form == Form::cuda_code) return clue_of_cuda_error(number_after(after));
  if (phrase.form == Form::cufft_code) return clue_of_cufft_status(line_.substr(at));
  if (phrase.form != Form::read_errno) return phrase.clue;
  if (contains(after, "Bad address") || ends_with(after, "errno = 14")) return phrase.clue;
  if (contains(after, "not permitted") || ends_with(after, "errno = 1"))
    return Clue::peer_read_denied;
  return std::nullopt;
}

std::optional<Clue> Wording::judge(const Phrase& phrase, size_t at) {
  if (phrase.form == Form::marker) return phrase.clue;
  const std::optional<Clue> clue = refine(phrase, at);
  if (!clue || is_code() || !fits(phrase, at)) return std::nullopt;
  if (clue == Clue::gpu_memory && has(tone::host)) return std::nullopt;
  if (phrase.form == Form::memory && !has(tone::gpu)) return Clue::some_memory;
  if (phrase.form == Form::kernel && !has(tone::kernel)) return Clue::some_allocation;
  return clue;
}

}  // namespace gpuguard
