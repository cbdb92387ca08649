// What the launcher adds under a test's output, and to the journal, once the test has ended.
#pragma once

#include <optional>

#include "ctest/verdict.hpp"
#include "diagnose/diagnosis.hpp"
#include "diagnose/hang/watchdog.hpp"
#include "diagnose/scanner.hpp"
#include "exec/gpu_share.hpp"

namespace gpuguard {

class Epilogue {
 public:
  // `gpu` is null for a test that has none.
  Epilogue(const Ticket& ticket, const Run& run, const Strings& command, GpuShare* gpu)
      : ticket_(ticket), run_(run), command_(command), gpu_(gpu), tracker_(ticket.criteria) {}

  void hear(std::string_view output);
  Outcome outcome(int status) const { return tracker_.outcome(status); }
  bool may_yet_pass(int status) const { return tracker_.may_yet_pass(status); }

  // Prints why the test failed, unless that could change its verdict; the summary then has it.
  void explain(int status, const std::optional<Hang>& hang);
  // Prints what GPUGUARD_DASHBOARD asks for, on the same condition.
  void report_to_dashboard(int status);
  // Adds the explanation and the end of the output to a failed test's journal entry.
  void annotate(Record& entry) const;

 private:
  std::vector<Explanation> find_causes(int status, const std::optional<Hang>& hang);
  bool say(std::string text, int status);

  const Ticket& ticket_;
  const Run& run_;
  const Strings& command_;
  GpuShare* gpu_;
  VerdictTracker tracker_;
  Scanner scanner_;
  std::string tail_;
  bool is_in_line_ = false;
  std::string cause_;
  std::string explanation_;
};

}  // namespace gpuguard
