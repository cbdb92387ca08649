#include "model/findings.hpp"

#include <cstdlib>

#include "util/system.hpp"

namespace gpuguard {
namespace {

// Takes the next JSON string off `text`. Configure escapes only ASCII characters.
std::optional<std::string> take_json_string(std::string_view& text) {
  const size_t start = text.find('"');
  if (start == std::string_view::npos) return std::nullopt;
  std::string value;
  for (size_t i = start + 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return value;
    }
    if (text[i] != '\\' || ++i == text.size()) {
      value += text[std::min(i, text.size() - 1)];
    } else if (text[i] == 'u') {
      value +=
          static_cast<char>(std::strtol(std::string(text.substr(i + 1, 4)).c_str(), nullptr, 16));
      i += 4;
    } else {
      const size_t named = std::string_view("nrtbf").find(text[i]);
      value += named == std::string_view::npos ? text[i] : "\n\r\t\b\f"[named];
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Finding> read_findings(const std::string& build) {
  const std::string report = read_file(build + "/gpuguard/report.json", 16 << 20).value_or("");
  // Quotes inside a string are escaped, so this can only be the key.
  constexpr std::string_view list = "\"findings\": [";
  std::vector<Finding> findings;
  if (!contains(report, list)) return findings;
  std::string_view rest = std::string_view(report).substr(report.find(list) + list.size());
  while (const auto key = take_json_string(rest)) {
    const auto value = take_json_string(rest);
    if (!value) return {};
    if (*key == "id") findings.push_back({*value, "", "", ""});
    if (findings.empty()) continue;
    if (*key == "severity") findings.back().severity = *value;
    if (*key == "message") findings.back().message = *value;
    if (*key == "fix") findings.back().fix = *value;
  }
  return findings;
}

}  // namespace gpuguard
