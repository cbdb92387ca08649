#include "util/spelling.hpp"

#include <algorithm>
#include <numeric>

namespace gpuguard {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  const std::string a = lower(from);
  const std::string b = lower(to);
  std::vector<std::size_t> two_back(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_back.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replacement = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + replacement});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_back[j - 2] + 1);
    }
  }
  return row.back();
}

std::optional<std::string> nearest_name(std::string_view word, const Strings& names) {
  std::optional<std::string> nearest;
  std::size_t least = std::string::npos;
  for (const std::string& name : names) {
    const auto [shorter, longer] = std::minmax({word.size(), name.size()});
    const std::size_t allowed = (longer + 1) / 3;
    if (longer - shorter > std::min(allowed, least)) continue;
    const std::size_t distance = edit_distance(word, name);
    if (distance <= allowed && distance < least) {
      nearest = name;
      least = distance;
    }
  }
  return nearest;
}

}  // namespace gpuguard
