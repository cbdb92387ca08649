#include "report/boxes.hpp"

#include <utility>

#include "report/markup.hpp"
#include "report/wording.hpp"

namespace gpuguard::reporting {
namespace {

std::string outcome_of(const Attempt& attempt) {
  return attempt.verdict + (attempt.seconds ? ", " + duration_text(*attempt.seconds) : "") +
         (attempt.cause.empty() ? "" : ", " + attempt.cause) +
         (attempt.evidence.empty() ? "" : ": " + attempt.evidence);
}

std::string sizes_of(const Attempt& attempt, size_t device) {
  const Mib first = attempt.stages[0].claim_on(device).value_or(0);
  const Mib most = attempt.most.claim_on(device).value_or(0);
  const Mib peak = attempt.peak_on(device);
  return (attempt.most.alone ? "claimed the GPU"
          : first < most     ? "claim grew from " + std::to_string(first) + " to " + mib_text(most)
                             : "claimed " + mib_text(most)) +
         (attempt.peak > 0 ? ", measured " + mib_text(peak) : ", not measured");
}

Mib height_of(const Attempt& attempt, const Stage& stage, size_t device) {
  const Mib peak = attempt.peak_in(stage, device);
  if (stage.alone && attempt.peak > 0) return peak;
  return std::max(stage.claim_on(device).value_or(0), peak);
}

// One rectangle of a test's band.
struct Slab {
  Piece piece;
  Mib size = 0;
  bool is_waiting = false;

  Mib top() const { return piece.bottom + size; }
  bool touches(const Slab& other) const {
    return piece.bottom < other.top() && other.piece.bottom < top();
  }
  // Of its own height.
  std::string part(Mib mib) const {
    return percent_text(static_cast<double>(std::clamp<Mib>(mib, 0, size)),
                        static_cast<double>(size));
  }
  // The part of its side that has no edge, because the band goes on there.
  std::string opening(const std::string& side, const Slab& other) const {
    if (!touches(other)) return "";
    const Mib from = other.piece.bottom - piece.bottom;
    return (from > 0 ? ";--" + side + "0:" + part(from) : "") + ";--" + side +
           "1:" + part(other.top() - piece.bottom);
  }
};

// Of the slabs that touch, the one with most room for a line of text bears the name.
std::vector<bool> choose_named(const std::vector<Slab>& slabs, double scale) {
  const auto room = [&](const Slab& slab) {
    return (slab.piece.end - slab.piece.start) *
           std::min(static_cast<double>(slab.size), scale / 8);
  };
  std::vector<bool> is_named(slabs.size());
  for (size_t i = 0, best = 0; i < slabs.size(); ++i) {
    if (room(slabs[i]) > room(slabs[best])) best = i;
    if (i + 1 < slabs.size() && slabs[i].touches(slabs[i + 1])) continue;
    is_named[std::exchange(best, i + 1)] = true;
  }
  return is_named;
}

std::string with_word_breaks(const std::string& name) {
  std::string html;
  for (const char c : escaped(name)) {
    html += c;
    if (c == '_' || c == '/') html += "<wbr>";
  }
  return html;
}

}  // namespace

std::string css_part(double fraction) { return fixed(100 * fraction, 3) + "%"; }

std::string Boxes::across(double from, double to) const {
  return "left:" + css_part(from / wall()) + ";width:" + css_part((to - from) / wall());
}

std::vector<Tread> treads_of(const Attempt& attempt, size_t device, double grain) {
  std::vector<Tread> treads;
  Mib reach = 0;
  for (const Stage& stage : attempt.stages)
    reach = std::max(reach, height_of(attempt, stage, device));
  for (const Stage& stage : attempt.stages) {
    const Mib size = height_of(attempt, stage, device);
    if (treads.empty()) treads.push_back({{stage.start, stage.start, 0, reach}, false, {}});
    Tread& last = treads.back();
    const bool is_same = size == last.block.size && stage.is_waiting == last.is_waiting;
    const bool is_slight = size >= last.block.size && (size < reach || last.block.size == reach) &&
                           stage.end - last.block.start < grain;
    if (is_same || is_slight) {
      last.block.end = stage.end;
    } else {
      treads.push_back({{stage.start, stage.end, size, reach, true}, stage.is_waiting, {}});
    }
  }
  return treads;
}

std::string Boxes::box(const Attempt& attempt, const std::string& kind, const std::string& style,
                       bool is_named) const {
  const std::string name = is_dense() ? escaped(attempt.test) : with_word_breaks(attempt.test);
  return element("div class='box " + kind + "' style='" + style + "'",
                 is_named ? element("span", name) : "");
}

std::string Boxes::link(const Attempt& attempt, const std::string& details,
                        const std::string& boxes) const {
  const std::string target = (attempt.has_failed() || attempt.is_void() ? "#f" : "#t") +
                             std::to_string(&attempt - history_.attempts.data());
  return element("a tabindex=-1 href=" + target + " title='" +
                     escaped(attempt.test + "\n" + details) + "'",
                 boxes) +
         "\n";
}

std::string Boxes::stairs(const Attempt& attempt, size_t device, const std::vector<Tread>& treads,
                          double scale) const {
  std::string html;
  const auto alone = std::find_if(attempt.stages.begin(), attempt.stages.end(),
                                  [](const Stage& stage) { return stage.alone; });
  if (alone != attempt.stages.end())
    html += box(attempt, "alone", across(alone->start, attempt.end), false);

  std::vector<Slab> slabs;
  for (const Tread& tread : treads) {
    for (const Piece& piece : tread.pieces)
      slabs.push_back({piece, tread.block.size, tread.is_waiting});
  }
  const std::vector<bool> is_named = choose_named(slabs, scale);
  for (size_t i = 0; i < slabs.size(); ++i) {
    const Slab& slab = slabs[i];
    std::string kind = verdict_class(attempt.verdict);
    if (!attempt.seconds) kind += " unended";
    if (attempt.is_over_budget()) kind += " over";
    if (slab.is_waiting) kind += " paused";
    if (slabs.size() > 1) kind += i + 1 < slabs.size() ? " step early" : " step";
    std::string style = across(slab.piece.start, slab.piece.end) +
                        ";bottom:" + css_part(static_cast<double>(slab.piece.bottom) / scale) +
                        ";height:" + css_part(static_cast<double>(slab.size) / scale) +
                        ";--fill:" + slab.part(attempt.peak_on(device));
    if (i > 0) style += slab.opening("in", slabs[i - 1]);
    if (i + 1 < slabs.size()) style += slab.opening("out", slabs[i + 1]);
    html += box(attempt, kind, style, is_named[i]);
  }
  return link(attempt, outcome_of(attempt) + "\n" + sizes_of(attempt, device), html);
}

std::string Boxes::wait_bar(const Attempt& attempt, const Wait& wait, double top) const {
  std::string kind = wait.is_mid_run ? "wait paused" : "wait";
  if (!attempt.has_started()) kind += " " + verdict_class(attempt.verdict);
  return link(attempt,
              "waited " + duration_text(wait.end - wait.start) +
                  (wait.is_mid_run ? " in mid-run: " : " to start: ") + wait.reason,
              box(attempt, kind, across(wait.start, wait.end) + ";top:" + css_part(top), true));
}

std::string Boxes::run_bar(const Attempt& attempt, double top) const {
  return link(attempt, outcome_of(attempt),
              box(attempt, verdict_class(attempt.verdict),
                  across(attempt.start, attempt.end) + ";top:" + css_part(top), true));
}

}  // namespace gpuguard::reporting
