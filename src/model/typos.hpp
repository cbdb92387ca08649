// Mistyped settings and finding ids. cmake/Modules/detail/spelling.cmake does the same at
// configure.
#pragma once

#include "model/notice.hpp"
#include "util/text.hpp"

namespace gpuguard {

// `variables` holds entries of the form name=value, as `environ` does. `site_ids` are the ids of
// the project's own rules.
Notices find_typos(const char* const* variables, const Strings& site_ids);

}  // namespace gpuguard
