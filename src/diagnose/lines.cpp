#include "diagnose/lines.hpp"

namespace gpuguard {

void LineCutter::skip_short_lines(std::string_view& bytes) {
  while (bytes.size() >= shortest) {
    size_t end = shortest;
    while (end > 0 && bytes[end - 1] != '\n') --end;
    if (end == 0) return;
    bytes.remove_prefix(end);
  }
}

std::string_view LineCutter::without_colour(std::string_view line) {
  plain_.resize(longest);
  char* const plain = plain_.data();
  size_t size = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] != '\033') {
      plain[size++] = line[i];
    } else if (++i < line.size() && line[i] == '[') {
      // Jenkins hides its own notes in concealed text.
      std::string_view rest = line.substr(i);
      if (take_prefix(rest, "[8mha:")) i = std::min(line.find('\033', i), line.size()) + 1;
      for (++i; i < line.size() && line[i] >= ' ' && line[i] < '@';) ++i;
    }
  }
  return {plain, size};
}

}  // namespace gpuguard
