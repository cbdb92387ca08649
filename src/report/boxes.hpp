// The marks that stand for tests in a timeline. Each links to the test's row or its failure.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "report/history.hpp"
#include "report/layout.hpp"

namespace gpuguard::reporting {

std::string css_part(double fraction);

// One step of a test's block.
struct Tread {
  Block block;
  bool is_waiting = false;
  std::vector<Piece> pieces;  // once it is laid out
};

// The steps to draw for `attempt` on a device. A growth that lasts less than `grain` seconds is
// drawn with the next, unless it is the last.
std::vector<Tread> treads_of(const Attempt& attempt, size_t device, double grain);

class Boxes {
 public:
  explicit Boxes(const History& history) : history_(history) {}

  double wall() const { return std::max(history_.wall, 0.01); }
  // So many tests that outlines would hide what is inside them, and detail would slow the page.
  bool is_dense() const { return history_.attempts.size() > 500; }

  // `scale` is the MiB at the top of the plot.
  std::string stairs(const Attempt& attempt, size_t device, const std::vector<Tread>& treads,
                     double scale) const;
  // `top` is a fraction of the lanes' height.
  std::string wait_bar(const Attempt& attempt, const Wait& wait, double top) const;
  std::string run_bar(const Attempt& attempt, double top) const;

 private:
  std::string across(double from, double to) const;
  std::string box(const Attempt& attempt, const std::string& kind, const std::string& style,
                  bool is_named) const;
  std::string link(const Attempt& attempt, const std::string& details,
                   const std::string& boxes) const;

  const History& history_;
};

}  // namespace gpuguard::reporting
