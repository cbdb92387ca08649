// Suggestions for a mistyped name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/text.hpp"

namespace gpuguard {

// The fewest insertions, deletions, replacements and swaps of neighbours that turn one text into
// the other. Letter case does not count.
std::size_t edit_distance(std::string_view from, std::string_view to);

// The name that `word` was most likely meant to be; the first of equals. Nothing if even the
// nearest differs in more than about a third of its letters.
std::optional<std::string> nearest_name(std::string_view word, const Strings& names);

}  // namespace gpuguard
