// What GpuGuard itself printed in a saved log: configure's findings, and a live run's causes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "diagnose/diagnosis.hpp"

namespace gpuguard {

class OwnMessages {
 public:
  // Whether the line is GpuGuard's, and so no clue. Keeps a bounded amount.
  bool take(std::string_view line);
  // Ends the message in progress.
  void close();
  // The message that began on the last line, if any.
  const Explanation* just_begun() const { return current_ && lines_ == 0 ? &*current_ : nullptr; }

  std::vector<Explanation> causes;
  std::vector<Finding> findings;
  bool has_timed_out = false;

 private:
  void go_on(std::string_view text);
  bool take_status(std::string_view text);
  Finding* finding(const std::string& id);

  std::optional<Explanation> current_;
  size_t indent_ = 0;
  size_t lines_ = 0;
  bool is_in_summary_ = false;  // of configure
};

}  // namespace gpuguard
