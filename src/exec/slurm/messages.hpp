// What a launcher and the keepers on its step's nodes tell each other.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/circumstances.hpp"
#include "diagnose/hang/survey.hpp"
#include "exec/consumption.hpp"

namespace gpuguard {

// The attempt that the nodes are to guard.
struct StepBrief {
  Job job;
  std::string run;  // its directory
  bool is_alone = false;
  bool uses_cuda_tool = false;
  std::int64_t started = 0;  // microseconds since 1970, by the launcher's clock
  Strings variables;         // NAME=value, of those that srun was not to see

  template <class Visit>
  void fields(Visit&& visit) {
    visit("job", job);
    visit("run", run);
    visit("alone", is_alone);
    visit("tool", uses_cuda_tool);
    visit("started", started);
    visit("variables", variables);
  }
};

// What a node's ranks need before they start.
struct RankSetup {
  int keeper = 0;
  std::string counter;  // its folder; empty for none
  Strings variables;    // NAME=value

  template <class Visit>
  void fields(Visit&& visit) {
    visit("keeper", keeper);
    visit("counter", counter);
    visit("variables", variables);
  }
};

// How the ranks on one node fare. Slurm may kill a keeper with its last rank, so any report must
// do as the final one.
struct NodeReport {
  int node = 0;
  std::string name;
  bool has_ended = false;
  std::int64_t progress = 0;  // changes with the ranks' writes and finished GPU calls

  bool holds_memory = false;
  std::string wait_reason;  // empty unless it waits
  bool waits_for_tests = false;
  bool is_stalled = false;  // every holder in its way waits too
  bool has_waited_too_long = false;
  double waited =
      0;  // seconds. It keeps changing during a wait, which shows that the keeper lives.

  // What voids the attempt: now, and in each of three events that only the launcher sees.
  std::optional<Evidence> evidence;
  std::optional<Evidence> if_out_of_time;
  std::optional<Evidence> if_failed;
  std::optional<Evidence> if_shortage_printed;

  bool has_used_gpu = false;
  Mib peak = 0;
  std::optional<Consumption> consumption;  // as of the whole test
  std::optional<CardState> card;
  std::optional<DriverAnswers> driver;
  std::string why_not_waited;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("node", node);
    visit("name", name);
    visit("ended", has_ended);
    visit("progress", progress);
    visit("holds", holds_memory);
    visit("reason", wait_reason);
    visit("waits", waits_for_tests);
    visit("stalled", is_stalled);
    visit("too_long", has_waited_too_long);
    visit("waited", waited);
    visit("evidence", evidence);
    visit("if_late", if_out_of_time);
    visit("if_failed", if_failed);
    visit("if_printed", if_shortage_printed);
    visit("used", has_used_gpu);
    visit("peak", peak);
    visit("took", consumption);
    visit("card", card);
    visit("driver", driver);
    visit("not_waited", why_not_waited);
  }
};

// From the launcher to all of its nodes.
struct StepOrders {
  // The nodes of which that is so, by their reports.
  std::vector<int> holding;
  std::vector<int> waiting;
  std::vector<int> stalled;
  bool must_stand =
      false;  // the attempt cannot be void, so a rank that would be stopped is refused

  // A new number asks for an InquiryAnswer: a survey of `seconds`, or else the stacks of the last
  // survey's processes, with that long for a debugger.
  int inquiry = 0;
  bool wants_stacks = false;
  double seconds = 0;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("holding", holding);
    visit("waiting", waiting);
    visit("stalled", stalled);
    visit("stand", must_stand);
    visit("inquiry", inquiry);
    visit("stacks", wants_stacks);
    visit("seconds", seconds);
  }
};

struct InquiryAnswer {
  std::vector<Activity> processes;
  Strings cards;  // a line for each of the test's GPUs

  template <class Visit>
  void fields(Visit&& visit) {
    visit("processes", processes);
    visit("cards", cards);
  }
};

}  // namespace gpuguard
