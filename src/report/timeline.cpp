// A chart for each GPU. It is made of boxes placed by percentages, so that it follows the window's
// width with no script and its text keeps its size.
#include <algorithm>
#include <cmath>

#include "report/boxes.hpp"
#include "report/markup.hpp"
#include "report/page.hpp"
#include "report/wording.hpp"

namespace gpuguard::reporting {
namespace {

// Tests that stay below this part of the capacity get the chart's height, and the axis is broken.
constexpr double least_unbroken = 0.6;
constexpr double below_break = 0.86;

constexpr const char* chart_legend = R"(<div class=legend>
<span><i class=k-measured></i>measured peak</span><span><i class=k-claimed></i>claim</span>
<span><i class=k-alone></i>had the GPU alone</span><span><i class=k-wait></i>waiting to start</span>
<span><i class=k-paused></i>waiting in mid-run</span><span><i class=k-void>↻</i>void, run again</span>
<span><i class=k-failed>✕</i>failed</span><span><i class=k-over>▲</i>over budget</span>
<label hidden>Zoom <input type=range id=zoom min=0 max=7 step=0.5 value=0></label></div>)";

std::string chart_row(const std::string& kind, const std::string& axis, const std::string& plot,
                      const std::string& style = "") {
  return element("div class='row " + kind + "' style='" + style + "'",
                 element("div class=axis", axis) + element("div class=plot", plot));
}

std::string time_axis(double wall) {
  const double unit = wall > 300 ? 60 : 1;
  const double step = tick_step(wall / unit, 7);
  int decimals = 0;
  for (double shifted = step; shifted < 0.99; shifted *= 10) ++decimals;
  std::string marks;
  for (int i = 0; i * step * unit < wall * 0.94; ++i) {
    marks += element("span style=left:" + css_part(i * step * unit / wall),
                     fixed(i * step, decimals) + (unit > 1 ? " min" : " s"));
  }
  return chart_row("time", "", marks);
}

struct MemoryAxis {
  double scale = 1;  // MiB at the top of the plot
  std::string labels;
  std::string lines;
};

MemoryAxis memory_axis(const Device& device, Mib top) {
  const auto limit = static_cast<double>(device.total);
  const auto highest = static_cast<double>(std::max<Mib>(top, 16));
  const bool is_broken = highest < least_unbroken * limit;
  const double shown = is_broken ? highest : std::max(highest, limit);
  MemoryAxis axis;
  axis.scale = is_broken ? shown / below_break : shown;
  const auto at = [&](double mib) { return " style=bottom:" + css_part(mib / axis.scale); };
  const double unit = shown > 3072 ? 1024 : 1;
  const double step = tick_step(shown / unit, 6);
  for (int i = 0; i * step * unit <= shown; ++i) {
    const std::string place = at(i * step * unit);
    axis.labels += element("span" + place, fixed(i * step, 0) + (unit > 1 ? " GiB" : " MiB"));
    axis.lines += "<hr" + place + ">";
  }
  if (is_broken) axis.lines += element("div class=break", element("span", "axis broken"));
  if (device.total == 0) return axis;
  axis.lines += element("div class=limit" + at(is_broken ? axis.scale : limit),
                        element("span", "capacity " + memory_text(device.total)));
  const auto free = static_cast<double>(device.free);
  if (free < 0.9 * limit && free <= shown) {
    axis.lines += element("div class='limit free'" + at(free),
                          element("span", memory_text(device.free) + " free at the start"));
  }
  return axis;
}

struct Bar {
  const Attempt* attempt = nullptr;
  const Wait* wait = nullptr;  // or else it stands for the attempt's run
};

std::string lanes_of(const std::vector<Bar>& bars, const std::string& label, const Boxes& boxes) {
  if (bars.empty()) return "";
  std::vector<Block> blocks;
  for (const auto& [attempt, wait] : bars)
    blocks.push_back(wait ? Block{wait->start, wait->end, 1}
                          : Block{attempt->start, attempt->end, 1});
  const Layout layout = lay_out(blocks, 0);
  std::string plot;
  for (size_t i = 0; i < bars.size(); ++i) {
    const auto [attempt, wait] = bars[i];
    const double top =
        static_cast<double>(layout.pieces[i][0].bottom) / static_cast<double>(layout.top);
    plot += wait ? boxes.wait_bar(*attempt, *wait, top) : boxes.run_bar(*attempt, top);
  }
  return chart_row("lanes", element("span", label), plot, "--lanes:" + std::to_string(layout.top));
}

// Without a device, the waits that were for no GPU of this host.
std::string waits_for(std::optional<size_t> device, const History& history, const Boxes& boxes) {
  std::vector<Bar> bars;
  for (const Attempt& attempt : history.attempts) {
    for (const Wait& wait : attempt.waits) {
      if (wait.device == device) bars.push_back({&attempt, &wait});
    }
  }
  return lanes_of(bars, "waits", boxes);
}

std::string chart_of(const std::string& rows, double wall) {
  if (rows.empty()) return "";
  return element("div class=scroll",
                 element("div class=chart data-seconds=" + fixed(wall, 3), rows + time_axis(wall)));
}

std::string figure_of(const std::string& title, const std::string& remark,
                      const std::string& content) {
  const std::string caption = element("h3", escaped(title)) + element("span", remark);
  return element("figure class=card", element("figcaption", caption) + content);
}

std::string device_chart(const History& history, size_t position, const Boxes& boxes) {
  const double grain = boxes.wall() / (boxes.is_dense() ? 1000 : 4000);
  std::vector<std::pair<const Attempt*, std::vector<Tread>>> ran;
  std::vector<Block> blocks;
  for (const Attempt& attempt : history.attempts) {
    if (!attempt.most.claim_on(position)) continue;
    ran.emplace_back(&attempt, treads_of(attempt, position, grain));
    for (const Tread& tread : ran.back().second) blocks.push_back(tread.block);
  }
  const Device& device = history.run.devices[position];
  const Layout layout = lay_out(blocks, device.total);
  const MemoryAxis axis = memory_axis(device, layout.top);
  std::string plot = axis.lines;
  auto pieces = layout.pieces.begin();
  for (auto& [attempt, treads] : ran) {
    for (Tread& tread : treads) tread.pieces = *pieces++;
    plot += boxes.stairs(*attempt, position, treads, axis.scale);
  }
  const std::string memory = ran.empty() ? "" : chart_row("memory", axis.labels, plot);
  return chart_of(memory + waits_for(position, history, boxes), boxes.wall());
}

}  // namespace

std::string render_timelines(const History& history) {
  const Boxes boxes(history);
  const std::vector<Usage> usage = usage_of(history);
  std::string html;
  for (size_t i = 0; i < usage.size(); ++i) {
    const Device& device = history.run.devices[i];
    html +=
        figure_of(device.label(), usage_text(usage[i], device), device_chart(history, i, boxes));
  }
  std::vector<Bar> on_host;
  for (const Attempt& attempt : history.attempts) {
    if (attempt.has_started() && attempt.most.devices.empty()) on_host.push_back({&attempt});
  }
  const std::string lanes = lanes_of(on_host, "", boxes) + waits_for(std::nullopt, history, boxes);
  if (!lanes.empty()) {
    html += figure_of("No GPU", count_of(static_cast<std::int64_t>(on_host.size()), "test"),
                      chart_of(lanes, boxes.wall()));
  }
  if (html.empty()) return "";
  return element(boxes.is_dense() ? "section class=dense" : "section", chart_legend + html);
}

}  // namespace gpuguard::reporting
