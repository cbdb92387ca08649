#pragma once

#include <optional>
#include <string>

#include "util/text.hpp"

namespace gpuguard {

// A test preset as the ctest options that bear on a plan, such as "--timeout=60". Nothing if it, or
// one that it inherits, is not in `files` or in what they include.
std::optional<Strings> options_of_preset(const std::string& name, const Strings& files);

}  // namespace gpuguard
