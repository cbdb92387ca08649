// An explanation as text.
#include <algorithm>

#include "diagnose/causes.hpp"

namespace gpuguard {
namespace {

// The length of the well-formed, printable UTF-8 character that `text` starts with, or 0.
size_t character_length(std::string_view text) {
  const auto byte = [&](size_t i) -> unsigned {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  const unsigned lead = byte(0), second = byte(1);
  if (lead < 0x80) return lead >= ' ' && lead != 127 ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  if (((lead == 0xc2 || lead == 0xe0) && second < 0xa0) || (lead == 0xed && second > 0x9f) ||
      (lead == 0xf0 && second < 0x90) || (lead == 0xf4 && second > 0x8f))
    return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string inert(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const bool opens_tag = starts_with(text, "<CTest") || starts_with(text, "<Dart") ||
                           starts_with(text, "</CTest") || starts_with(text, "</Dart");
    if (starts_with(text, "CTEST_FULL_OUTPUT")) {
      result += 'c';
    } else if (opens_tag || length == 0) {
      result += opens_tag ? '[' : text[0] == '\t' ? ' ' : '?';
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string Explanation::str() const {
  std::string text = "gpuguard: " + inert(id + ": " + cause) + "\n";
  for (const std::string& line : evidence) text += "  Evidence: " + inert(line) + "\n";
  const char* lead = "  Fix: ";
  for (const std::string& line : words(fix, "\n")) {
    text += lead + inert(line) + "\n";
    lead = "       ";
  }
  return text;
}

std::string some_of(const Strings& names) {
  constexpr int most = 5;
  if (names.size() <= most) return join(names, ", ");
  return join({names.begin(), names.begin() + most}, ", ") + " and " +
         std::to_string(names.size() - most) + " more";
}

}  // namespace gpuguard
