// Cuts a stream into lines in constant memory, and the small parsers that run on every line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace gpuguard {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }
inline bool is_name_part(char c) { return is_digit(c) || is_letter(c) || c == '_'; }

inline std::string_view without_indent(std::string_view text) {
  while (!text.empty() && (text[0] == ' ' || text[0] == '\t')) text.remove_prefix(1);
  return text;
}

// Takes `prefix` off `text` if it is there.
inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (text.size() < prefix.size() || text[0] != prefix[0] ||
      std::memcmp(text.data(), prefix.data(), prefix.size()) != 0)
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes up to 18 leading digits off `text`; -1 if there are none.
inline std::int64_t take_number(std::string_view& text) {
  std::int64_t number = 0;
  size_t digits = 0;
  for (; digits < text.size() && digits < 18 && is_digit(text[digits]); ++digits)
    number = number * 10 + (text[digits] - '0');
  text.remove_prefix(digits);
  return digits > 0 ? number : -1;
}

// Calls read(line, continues) for each line, without its colour codes and trailing blanks. Lines
// that are too short to say anything, or have no letter, are left out. A long one comes in
// overlapping pieces, `continues` being true after the first. None of this depends on how the
// stream was chunked.
class LineCutter {
 public:
  static constexpr size_t shortest = 11, longest = 4096, overlap = 256;

  template <class Read>
  void feed(std::string_view bytes, Read read) {
    while (!bytes.empty()) {
      const std::string_view room = bytes.substr(0, longest - held_.size());
      const size_t end = room.find('\n');
      if (end != std::string_view::npos && held_.empty()) {
        emit(room.substr(0, end), read);
      } else {
        held_.append(room.substr(0, end));
        if (end != std::string_view::npos) finish(read);
      }
      bytes.remove_prefix(end == std::string_view::npos ? room.size() : end + 1);
      if (end < shortest) skip_short_lines(bytes);
      if (held_.size() == longest) {
        emit(held_, read);
        held_.erase(0, longest - overlap);
        continues_ = true;
      }
    }
  }

  template <class Read>
  void finish(Read read) {
    emit(held_, read);
    held_.clear();
    continues_ = false;
  }

 private:
  template <class Read>
  void emit(std::string_view line, Read read) {
    if (line.size() < shortest || !has_letters(line)) return;
    if (line.find('\033') != std::string_view::npos) line = without_colour(line);
    while (!line.empty() && (line.back() == '\r' || line.back() == ' ')) line.remove_suffix(1);
    if (line.size() >= shortest) read(line, continues_);
  }
  // Also true for a few signs.
  static bool has_letters(std::string_view line) {
    std::uint64_t bytes = 0;
    for (size_t at = 0; at < line.size(); at += sizeof bytes) {
      std::memcpy(&bytes, line.data() + std::min(at, line.size() - sizeof bytes), sizeof bytes);
      if ((bytes & 0x4040404040404040U) != 0) return true;
    }
    return false;
  }
  static void skip_short_lines(std::string_view& bytes);
  std::string_view without_colour(std::string_view line);

  std::string held_;
  std::string plain_;
  bool continues_ = false;
};

}  // namespace gpuguard
