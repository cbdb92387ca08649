#include "diagnose/diagnosis.hpp"

#include <algorithm>

#include "diagnose/causes.hpp"

namespace gpuguard {
namespace {

// The length of the well-formed, printable UTF-8 character that `text` starts with, or 0.
size_t character_length(std::string_view text) {
  const auto byte = [&](size_t i) -> unsigned {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  const unsigned lead = byte(0), second = byte(1);
  if (lead < 0x80) return lead >= ' ' && lead != 127 ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  if (((lead == 0xc2 || lead == 0xe0) && second < 0xa0) || (lead == 0xed && second > 0x9f) ||
      (lead == 0xf0 && second < 0x90) || (lead == 0xf4 && second > 0x8f))
    return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
  }
  return length;
}

std::string shortened(const std::string& text, size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xc0U) == 0x80) --most;
  return text.substr(0, most) + "...";
}

}  // namespace

std::string inert(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const bool opens_tag = starts_with(text, "<CTest") || starts_with(text, "<Dart") ||
                           starts_with(text, "</CTest") || starts_with(text, "</Dart");
    if (starts_with(text, "CTEST_FULL_OUTPUT")) {
      result += 'c';
    } else if (opens_tag || length == 0) {
      result += opens_tag ? '[' : text[0] == '\t' ? ' ' : '?';
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string Explanation::str() const {
  std::string text = "gpuguard: " + inert(id + ": " + cause) + "\n";
  for (const std::string& line : evidence) text += "  Evidence: " + inert(line) + "\n";
  const char* lead = "  Fix: ";
  for (const std::string& line : words(fix, "\n")) {
    text += lead + inert(line) + "\n";
    lead = "       ";
  }
  return text;
}

const Finding* Failure::finding(std::string_view id) const {
  for (const Finding& candidate : around.findings) {
    if (candidate.id == id) return &candidate;
  }
  return nullptr;
}

Strings Failure::quote(std::initializer_list<Clue> wanted) const {
  Strings quotes;
  for (const Clue clue : wanted) {
    if (!clues.has(clue)) continue;
    const std::string line = "it printed \"" + shortened(clues.lines.at(clue), 220) + "\"";
    if (std::find(quotes.begin(), quotes.end(), line) == quotes.end()) quotes.push_back(line);
  }
  return quotes;
}

Suspicion Failure::if_printed(Clue clue, const char* id, const char* cause, const char* fix) const {
  if (!clues.has(clue)) return std::nullopt;
  return Explanation{id, cause, quote({clue}), fix};
}

std::string some_of(const Strings& names) {
  constexpr int most = 5;
  if (names.size() <= most) return join(names, ", ");
  return join({names.begin(), names.begin() + most}, ", ") + " and " +
         std::to_string(names.size() - most) + " more";
}

std::vector<Explanation> diagnose(const Clues& clues, const Circumstances& circumstances) {
  const Failure failure{clues, circumstances, circumstances.driver.value_or(DriverAnswers{})};
  std::vector<Explanation> found;
  // In the order in which a test meets them: an early failure brings on later ones.
  for (const auto rule : {suspect_launcher, suspect_driver, suspect_exclusive_mode, suspect_budget,
                          suspect_images, suspect_full_card, suspect_device_heap,
                          suspect_device_buffers, suspect_shared_memory, suspect_finalize_sleep}) {
    Suspicion suspicion = rule(failure);
    if (!suspicion) continue;
    // Configure saw the machine, so its fix is the more exact. It may have met another of the
    // many ways in which a launch fails, though.
    const Finding* finding = failure.finding(suspicion->id);
    if (finding && finding->id != "mpi-launch-failed") {
      suspicion->evidence.push_back("configure reported: " + shortened(finding->message, 300));
      if (!finding->fix.empty()) suspicion->fix = finding->fix;
    }
    found.push_back(*suspicion);
    if (found.size() == 2) break;
  }
  return found;
}

Explanation no_cause_found(const Circumstances& circumstances) {
  Strings warnings;
  for (const Finding& finding : circumstances.findings) {
    if (finding.severity != "note" &&
        std::find(warnings.begin(), warnings.end(), finding.id) == warnings.end())
      warnings.push_back(finding.id);
  }
  Explanation nothing{"no-cause-found", "no environment cause was found for this failure.", {}, ""};
  if (!warnings.empty()) {
    nothing.evidence.push_back("configure warned of " + some_of(warnings) +
                               ", but the test shows no symptom of that");
  }
  return nothing;
}

}  // namespace gpuguard
