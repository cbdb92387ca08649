#include "diagnose/earlier_words.hpp"

#include <algorithm>

#include "diagnose/lines.hpp"

namespace gpuguard {

bool is_cause_id(std::string_view id) {
  return is_one_of(id, {"gpu-out-of-memory",
                        "gpu-over-budget",
                        "gpu-exclusive-mode",
                        "gpu-not-found",
                        "gpu-too-small",
                        "gpu-busy",
                        "gpu-mps-fault",
                        "gpu-mps-victim",
                        "cuda-device-heap",
                        "cuda-arch-missing",
                        "cuda-ptx-too-new",
                        "cuda-driver-too-old",
                        "cuda-driver-stub",
                        "cuda-driver-mismatch",
                        "cuda-capability-missing",
                        "mpi-not-gpu-aware",
                        "mpi-not-pool-aware",
                        "mpi-too-few-slots",
                        "mpi-launch-failed",
                        "mpi-shared-memory-failed",
                        "mpi-small-shared-memory",
                        "cray-mpich-gtl-missing",
                        "openmpi-cuda-finalize-sleep",
                        "test-hung",
                        "no-cause-found"});
}

bool EarlierWords::take(std::string_view line) {
  std::string_view text = without_indent(line);
  const size_t indent = line.size() - text.size();
  if (take_prefix(text, "gpuguard: ")) {
    close();
    const size_t end = text.substr(0, 64).find(": ");
    if (end == std::string_view::npos) return true;
    current_ = {std::string(text.substr(0, end)), std::string(text.substr(end + 2, 400)), {}, ""};
    indent_ = indent;
    lines_ = 0;
    return true;
  }
  if (!current_) return false;
  // CMake indents a whole warning by two, and wraps its first paragraph.
  const bool is_wrapped = indent == indent_ && indent >= 2 && lines_ < 12 &&
                          current_->fix.empty() && current_->evidence.empty();
  if (indent <= indent_ && !is_wrapped) {
    close();
    return false;
  }
  ++lines_;
  if (current_->id == "test-hung" && !current_->fix.empty()) {
    // Its processes and their stacks follow.
    if (current_->fix.size() < 4000) current_->fix.append("\n").append(line.substr(indent_, 200));
  } else if (!is_wrapped) {
    go_on(text.substr(0, 400));
  } else if (current_->cause.size() < 400) {
    current_->cause.append(" ").append(text.substr(0, 100));
  }
  return true;
}

void EarlierWords::go_on(std::string_view text) {
  if (!current_) return;
  Explanation& message = *current_;
  if (take_prefix(text, "Silence: ")) {
    const auto is_same = [&](const Finding& finding) { return finding.id == message.id; };
    if (findings.size() < 32 && std::none_of(findings.begin(), findings.end(), is_same))
      findings.push_back({message.id, "warning", message.cause, message.fix});
    current_.reset();
  } else if (take_prefix(text, "Fix: ")) {
    message.fix = text;
  } else if (take_prefix(text, "Evidence: ")) {
    if (message.evidence.size() < 8) message.evidence.emplace_back(text);
  } else if (!message.fix.empty() && message.fix.size() < 600) {
    message.fix.append("\n").append(text);
  }
}

void EarlierWords::close() {
  if (!current_) return;
  const auto is_same = [&](const Explanation& cause) { return cause.id == current_->id; };
  if (causes.size() < 3 && is_cause_id(current_->id) &&
      std::none_of(causes.begin(), causes.end(), is_same))
    causes.push_back(*current_);
  current_.reset();
}

}  // namespace gpuguard
