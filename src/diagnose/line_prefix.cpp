#include "diagnose/line_prefix.hpp"

#include "diagnose/lines.hpp"
#include "diagnose/word_index.hpp"
#include "util/text.hpp"

namespace gpuguard {
namespace {

struct KnownLine {
  std::string_view text;
  bool goes_on_with_number;
};

constexpr KnownLine known_lines[] = {
    {"Test project /", false}, {"Start testing: ", false}, {"    Start ", true},
    {"CMake Warning", false},  {"CMake Error", false},     {"-- GpuGuard ", false},
};
constexpr size_t longest_prefix = 200;

bool is_figure_part(char c) { return is_digit(c) || c == ' '; }

}  // namespace

void LinePrefix::learn(std::string_view line) {
  static const WordIndex<KnownLine, 4, 7> index(known_lines);
  index.search(line.substr(0, longest_prefix), [&](const KnownLine& known, size_t at) {
    std::string_view text = line.substr(at);
    if (!take_prefix(text, known.text)) return;
    text = without_indent(text);
    if (known.goes_on_with_number && (take_number(text) < 0 || !take_prefix(text, ": "))) return;
    const std::string_view before = line.substr(0, at);
    text_ = trim(before);
    // A start is indented by an amount that depends on the number of tests.
    gap_ = known.goes_on_with_number ? 1 : at - (before.find_last_not_of(" \t") + 1);
  });
}

std::string_view LinePrefix::strip(std::string_view line) {
  if (may_change) learn(line);
  if (text_.empty()) return line;
  std::string_view text = without_indent(line);
  for (size_t at = 0; at < text_.size();) {
    if (text.empty()) return line;
    // Any run of digits and padding stands for any other.
    if (is_figure_part(text_[at]) && is_figure_part(text[0])) {
      while (at < text_.size() && is_figure_part(text_[at])) ++at;
      const bool is_last = at == text_.size();
      if (is_last) text = without_indent(text);
      while (!text.empty() && (is_last ? is_digit(text[0]) : is_figure_part(text[0])))
        text.remove_prefix(1);
    } else if (text_[at++] == text[0]) {
      text.remove_prefix(1);
    } else {
      return line;
    }
  }
  return text.substr(std::min(gap_, text.size() - without_indent(text).size()));
}

}  // namespace gpuguard
