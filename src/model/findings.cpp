#include "model/findings.hpp"

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/system.hpp"

namespace gpuguard {

std::vector<Finding> read_findings(const std::string& build) {
  const std::string path = build + "/gpuguard/report.json";
  const Json report = parse_json(read_file(path, 16 << 20).value_or("")).value_or(Json());
  if (to_integer(report["format"].text) > 1) throw later_format(path, report["format"].text, 1);
  std::vector<Finding> findings;
  for (const Json& item : report["findings"].items) {
    findings.push_back(
        {item["id"].text, item["severity"].text, item["message"].text, item["fix"].text});
  }
  return findings;
}

}  // namespace gpuguard
