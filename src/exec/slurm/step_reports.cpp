// What a launcher learns from its step's nodes.
#include <algorithm>

#include "exec/gpu_use.hpp"
#include "exec/slurm/step.hpp"

namespace gpuguard {
namespace {

// A keeper that is killed as it waits must not stop the clock for ever.
constexpr double report_lifetime = 10;

void merge_consumption(Consumption& most, const Consumption& taken) {
  const auto excess = [](const Consumption& each) {
    return each.proven - each.measurement.declared;
  };
  Measurement& all = most.measurement;
  const Measurement& one = taken.measurement;
  if (excess(taken) > excess(most)) {
    most.proven = taken.proven;
    most.is_limited = taken.is_limited;
    all.declared = one.declared;
  }
  most.was_denied |= taken.was_denied;
  most.is_exact &= taken.is_exact;
  all.peak = std::max(all.peak, one.peak);
  all.overhead = std::max(all.overhead, one.overhead);
  all.gpus = std::max(all.gpus, one.gpus);
  all.pool |= one.pool;
  all.is_uncounted |= one.is_uncounted;
  if (all.programs.empty()) all.programs = one.programs;
}

}  // namespace

bool Step::Node::is_waiting() const {
  return !report.wait_reason.empty() && monotonic_seconds() < heard_at + report_lifetime;
}

void Step::attend(bool at_once) {
  const double now = monotonic_seconds();
  if (!request_.claims_on_nodes || (now < look_at_ && !at_once)) return;
  if (waiting_node()) waited_ += now - looked_at_;
  looked_at_ = now;
  for (const std::string& name : list_directory(files_.directory())) {
    if (!starts_with(name, "report-") || contains(name, ".")) continue;
    const std::string text = read_file(files_.path(name)).value_or("");
    if (text.empty() || text == nodes_[name].text) continue;
    Node& node = nodes_[name];
    node.report = from_record<NodeReport>(Record::parse(text));
    node.text = text;
    node.heard_at = now;
  }

  orders_.holding = orders_.waiting = orders_.stalled = {};
  for (const auto& [name, node] : nodes_) {
    const NodeReport& report = node.report;
    if (node.is_waiting() && report.waits_for_tests) orders_.waiting.push_back(report.node);
    if (node.is_waiting() && report.is_stalled) orders_.stalled.push_back(report.node);
    if (report.holds_memory) orders_.holding.push_back(report.node);
  }
  files_.update("orders", to_record(orders_), sent_);
  // With many nodes, or a slow file system, it looks less often.
  look_at_ = now + std::clamp(10 * (monotonic_seconds() - now), 0.05, 1.0);
}

const NodeReport* Step::waiting_node() const {
  const NodeReport* found = nullptr;
  for (const auto& [name, node] : nodes_) {
    if (node.is_waiting() && (!found || node.report.has_waited_too_long)) found = &node.report;
  }
  return found;
}

// A node's own figure has the waits that fell between two looks.
double Step::waited() const {
  double most = waited_ + (waiting_node() ? monotonic_seconds() - looked_at_ : 0);
  for (const auto& [name, node] : nodes_) most = std::max(most, node.report.waited);
  return most;
}

std::int64_t Step::progress() const {
  std::int64_t sum = 0;
  for (const auto& [name, node] : nodes_) sum += node.report.progress;
  return sum;
}

std::optional<Evidence> Step::evidence_of(std::optional<Evidence> NodeReport::*kind) const {
  std::optional<Evidence> best;
  for (const auto& [name, node] : nodes_) {
    const std::optional<Evidence>& found = node.report.*kind;
    if (!found) continue;
    best = Evidence{false, "on node " + node.report.name + ", " + found->text};
    if (node.report.has_used_gpu) break;
  }
  return best;
}

std::optional<Evidence> Step::evidence_at_end(bool has_passed, const Clues& clues) const {
  if (auto found = evidence()) return found;
  const bool has_used_gpu = std::any_of(nodes_.begin(), nodes_.end(), [](const auto& entry) {
    return entry.second.report.has_used_gpu;
  });
  if (tells_of_shortage(clues, job_, has_used_gpu)) {
    if (auto found = evidence_of(&NodeReport::if_shortage_printed)) return found;
  }
  return has_passed ? std::nullopt : evidence_of(&NodeReport::if_failed);
}

std::optional<Mib> Step::peak() const {
  std::optional<Mib> most;
  for (const auto& [name, node] : nodes_) {
    if (node.report.consumption) most = std::max(most.value_or(0), node.report.peak);
  }
  return most;
}

std::string Step::record(std::optional<Verdict> verdict) const {
  std::map<std::string, Consumption> by_kind;
  for (const auto& [name, node] : nodes_) {
    if (const std::optional<Consumption>& taken = node.report.consumption)
      merge_consumption(by_kind.emplace(taken->measurement.kind, *taken).first->second, *taken);
  }
  std::string excess;
  for (const auto& [kind, taken] : by_kind)
    excess = std::max(excess, record_consumption(taken, verdict, job_, run_));
  return excess;
}

const NodeReport* Step::suspect() const {
  const auto weight = [](const NodeReport& report) {
    const DriverAnswers driver = report.driver.value_or(DriverAnswers());
    return std::pair(driver.out_of_memory || driver.enforced_budget > 0 || driver.fault != 0 ||
                         driver.load_error != 0 || driver.is_unavailable,
                     report.peak);
  };
  const NodeReport* found = nullptr;
  for (const auto& [name, node] : nodes_) {
    if (node.report.card && (!found || weight(node.report) > weight(*found))) found = &node.report;
  }
  return found;
}

// A keeper that does not answer has gone with its ranks.
std::vector<Activity> Step::inquire(bool wants_stacks, double seconds, const Pause& pause) {
  ++orders_.inquiry;
  orders_.wants_stacks = wants_stacks;
  orders_.seconds = seconds;
  attend(true);
  const double deadline = monotonic_seconds() + seconds + (wants_stacks ? 15 : 5);
  std::vector<Activity> processes;
  cards_.clear();
  for (auto& [name, node] : nodes_) {
    if (wants_stacks && !node.is_surveyed) continue;
    const std::string file = step_file("seen", node.report.node, orders_.inquiry);
    while (!files_.has(file) && !node.report.has_ended && monotonic_seconds() < deadline)
      pause(0.02);
    InquiryAnswer answer;
    node.is_surveyed = files_.try_to_read(file, answer);
    processes.insert(processes.end(), answer.processes.begin(), answer.processes.end());
    for (const std::string& card : answer.cards)
      cards_.push_back("on node " + node.report.name + ", " + card);
  }
  attend(true);
  return processes;
}

std::optional<std::vector<Activity>> Step::survey(double seconds, const Pause& pause) {
  std::vector<Activity> processes = inquire(false, seconds, pause);
  return processes.empty() ? std::nullopt : std::optional(std::move(processes));
}

std::vector<Activity> Step::stacks(double debugger_seconds, const Pause& pause) {
  return inquire(true, debugger_seconds, pause);
}

}  // namespace gpuguard
