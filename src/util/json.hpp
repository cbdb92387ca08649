#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuguard {

struct Json {
  enum class Kind { null, literal, string, array, object };

  Kind kind = Kind::null;
  std::string key;   // in the object that holds it
  std::string text;  // of a string; or a number, true or false as it was written
  std::vector<Json> items;

  explicit operator bool() const { return kind != Kind::null; }
  // Null if there is no such member.
  const Json& operator[](std::string_view name) const;
};

// Nothing if the text is not JSON. Like CMake, it passes over a byte-order mark and comments.
std::optional<Json> parse_json(std::string_view text);

// In quotes. `text` must be UTF-8.
std::string json_string(std::string_view text);

}  // namespace gpuguard
