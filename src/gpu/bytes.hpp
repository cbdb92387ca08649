// Reads from untrusted bytes. Both throw an Error that names `what` if it is out of bounds.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "util/error.hpp"

namespace gpuguard {

inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size,
                              const char* what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw Error(std::string("it is truncated or damaged: ") + what + " runs past the end");
  }
  return bytes.substr(offset, size);
}

template <class Plain>
Plain read_at(std::string_view bytes, std::uint64_t offset, const char* what) {
  Plain value;
  std::memcpy(&value, slice(bytes, offset, sizeof value, what).data(), sizeof value);
  return value;
}

}  // namespace gpuguard
