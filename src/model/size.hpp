// Sizes as people type them; the same forms as cmake/Modules/detail/sizes.cmake.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpuguard {

using Mib = std::int64_t;

struct Size {
  static constexpr std::int64_t whole = 100000;  // 100%, in thousandths of a percent

  std::int64_t value = 0;  // MiB, or thousandths of a percent
  bool percent = false;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("value", value);
    visit("percent", percent);
  }
};

// Both round up, and throw an Error that names `what`.
Size parse_size(std::string_view text, const std::string& what);
Mib parse_mib(std::string_view text, const std::string& what);

inline Mib to_mib(std::int64_t bytes) { return (bytes + 1048575) >> 20; }
std::string mib_text(Mib mib);

}  // namespace gpuguard
