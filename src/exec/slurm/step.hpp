// The launcher's side of a test that srun starts.
#pragma once

#include <map>
#include <optional>

#include "diagnose/clues.hpp"
#include "diagnose/hang/watchdog.hpp"
#include "exec/slurm/messages.hpp"
#include "exec/slurm/step_files.hpp"
#include "model/command.hpp"

namespace gpuguard {

class Step : public OtherHosts {
 public:
  // Sets the environment that srun will inherit.
  Step(const Job& job, const Command& command, const Run& run, const Conditions& conditions);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() override { remove_tree(files_.directory()); }

  // With the request for GPUs, and with `gpuguard task` in front of the program.
  Strings command() const;
  // Whether the ranks are still waiting for Slurm or for their first claims.
  bool is_starting() const { return request_.claims_on_nodes && !files_.has("answer"); }
  void give_up(const std::string& reason) const { files_.answer("gpu-busy", reason); }
  // If a node has turned the test down.
  std::optional<Refusal> refusal() const;
  // Has srun end the ranks. Killed outright, it would leave them running.
  static void cancel();

  // Seconds until attend() has work.
  double patience() const { return look_at_ - monotonic_seconds(); }
  // If that is due: reads the nodes' reports, and tells each of the others. The rest is as of then.
  void attend(bool at_once = false);
  // A node that waits for memory.
  const NodeReport* waiting_node() const;
  double waited() const;  // seconds in which any node has
  std::int64_t progress() const;
  // The attempt will not be void, whatever the evidence.
  void let_stand() { orders_.must_stand = true; }

  // As those of GpuUse, from any node.
  std::optional<Evidence> evidence() const { return evidence_of(&NodeReport::evidence); }
  std::optional<Evidence> evidence_of_slowing() const {
    return evidence_of(&NodeReport::if_out_of_time);
  }
  std::optional<Evidence> evidence_at_end(bool has_passed, const Clues& clues) const;
  std::optional<Mib> peak() const;
  // As record_consumption, with the most that any node took of each kind of GPU.
  std::string record(std::optional<Verdict> verdict) const;

  // The node that a failure most likely came from; null if none has described its GPU.
  const NodeReport* suspect() const;
  Strings describe_cards() const { return cards_; }
  std::optional<std::vector<Activity>> survey(double seconds, const Pause& pause) override;
  std::vector<Activity> stacks(double debugger_seconds, const Pause& pause) override;

 private:
  struct Node {
    NodeReport report;
    std::string text;
    double heard_at = 0;
    bool is_surveyed = false;

    bool is_waiting() const;
  };

  Strings hide_memory_request() const;
  std::optional<Evidence> evidence_of(std::optional<Evidence> NodeReport::*kind) const;
  std::vector<Activity> inquire(bool wants_stacks, double seconds, const Pause& pause);

  const Job& job_;
  const Command& command_;
  const Run& run_;
  StepRequest request_;
  StepFiles files_;

  std::map<std::string, Node> nodes_;  // by the name of the report
  StepOrders orders_;
  std::string sent_;
  Strings cards_;
  double looked_at_ = 0;
  double look_at_ = HUGE_VAL;
  double waited_ = 0;
};

}  // namespace gpuguard
