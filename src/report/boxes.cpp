#include "report/boxes.hpp"

#include "model/measurement.hpp"
#include "report/markup.hpp"
#include "report/wording.hpp"

namespace gpuguard::reporting {
namespace {

std::string outcome_of(const Attempt& attempt) {
  return attempt.verdict + (attempt.seconds ? ", " + duration_text(*attempt.seconds) : "") +
         (attempt.cause.empty() ? "" : ", " + attempt.cause);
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

std::string Boxes::box(const Attempt& attempt, const std::string& kind, const std::string& style,
                       const std::string& details, bool is_named) const {
  const std::string target =
      (attempt.has_failed() ? "#f" : "#t") + std::to_string(&attempt - history_.attempts.data());
  const std::string tag = "a tabindex=-1 href=" + target + " class='box " + kind + "' style='" +
                          style + "' title='" + escaped(attempt.test + "\n" + details) + "'";
  const std::string name = is_dense() ? escaped(attempt.test) : with_word_breaks(attempt.test);
  return element(tag, is_named ? element("span", name) : "");
}

std::string Boxes::block(const Attempt& attempt, size_t device, const std::vector<Piece>& pieces,
                         double scale) const {
  const Mib share = attempt.share_on(device).value_or(0);
  const std::string time = across(attempt.start, attempt.end);
  const std::string details =
      outcome_of(attempt) + "\nreserved " + (attempt.alone ? "the GPU" : mib_text(share)) +
      (attempt.peak > 0 ? ", measured " + mib_text(attempt.peak) : ", not measured");
  std::string kind = verdict_class(attempt.verdict);
  if (!attempt.seconds) kind += " unended";
  if (!attempt.alone && attempt.peak > tolerated(share)) kind += " over";

  Mib whole = 0;
  for (const Piece& piece : pieces) whole += piece.size;
  const std::string fill =
      percent_text(static_cast<double>(attempt.peak), static_cast<double>(whole));
  std::string html = attempt.alone ? box(attempt, "alone", time, details, false) : "";
  for (const Piece& piece : pieces) {
    const std::string place = ";bottom:" + css_part(static_cast<double>(piece.bottom) / scale) +
                              ";height:" + css_part(static_cast<double>(piece.size) / scale);
    // In a dense chart, a sign on every piece would look like more failures.
    const bool is_signed = !is_dense() || &piece == pieces.data();
    html +=
        box(attempt, is_signed ? kind : kind + " rest", time + place + ";--fill:" + fill, details);
  }
  return html + "\n";
}

std::string Boxes::wait_bar(const Attempt& attempt, double top) const {
  return box(attempt, attempt.has_started ? "wait" : "wait " + verdict_class(attempt.verdict),
             across(attempt.start - attempt.waited, attempt.start) + ";top:" + css_part(top),
             "waited: " + attempt.wait_reason);
}

std::string Boxes::run_bar(const Attempt& attempt, double top) const {
  return box(attempt, verdict_class(attempt.verdict),
             across(attempt.start, attempt.end) + ";top:" + css_part(top), outcome_of(attempt));
}

}  // namespace gpuguard::reporting
