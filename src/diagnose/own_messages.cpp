#include "diagnose/own_messages.hpp"

#include <algorithm>

#include "diagnose/lines.hpp"

namespace gpuguard {

// Nothing if there is no room for another.
Finding* OwnMessages::finding(const std::string& id) {
  for (Finding& known : findings) {
    if (known.id == id) return &known;
  }
  if (findings.size() == 64) return nullptr;
  findings.push_back({id.substr(0, 64), "warning", "", ""});
  return &findings.back();
}

// Configure's status lines name findings whose text may be missing from the log.
bool OwnMessages::take_status(std::string_view text) {
  if (take_prefix(text, "-- GpuGuard ")) {
    is_in_summary_ = !take_prefix(text, "found ");
    if (!is_in_summary_) finding(std::string(text.substr(0, text.find(' '))));
    return true;
  }
  is_in_summary_ = is_in_summary_ && take_prefix(text, "--   ");
  if (!is_in_summary_) return false;
  const size_t end = text.find("s: ");
  const std::string_view severity = text.substr(0, end);
  if (end == std::string_view::npos || !is_one_of(severity, {"error", "warning", "note"}))
    return true;
  for (const std::string& id : words(text.substr(end + 3), ", ")) {
    if (Finding* named = finding(id)) named->severity = severity;
  }
  return true;
}

bool OwnMessages::take(std::string_view line) {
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
  // The launcher ends a test that ran out of time with this line.
  const bool is_timeout = take_prefix(text, "» Run ") && contains(text, " ended it ");
  if (is_timeout) has_timed_out = true;
  if (is_timeout || take_status(text)) {
    close();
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

void OwnMessages::go_on(std::string_view text) {
  if (!current_) return;
  Explanation& message = *current_;
  if (take_prefix(text, "Silence: ")) {
    if (Finding* named = finding(message.id); named && named->message.empty()) {
      named->message = message.cause;
      named->fix = message.fix;
    }
    current_.reset();
  } else if (take_prefix(text, "Fix: ")) {
    message.fix = text;
  } else if (take_prefix(text, "Evidence: ")) {
    if (message.evidence.size() < 8) message.evidence.emplace_back(text);
  } else if (!message.fix.empty() && message.fix.size() < 1200) {
    message.fix.append("\n").append(text);
  }
}

void OwnMessages::close() {
  if (!current_) return;
  const auto is_same = [&](const Explanation& cause) { return cause.id == current_->id; };
  if (causes.size() < 3 && is_cause_id(current_->id) &&
      std::none_of(causes.begin(), causes.end(), is_same))
    causes.push_back(*current_);
  current_.reset();
}

}  // namespace gpuguard
