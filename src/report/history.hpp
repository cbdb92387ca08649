// A run's journal, read into one entry for each time that a test was started.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "exec/run.hpp"

namespace gpuguard::reporting {

// Times are seconds since the journal's first event.
struct Attempt {
  std::string test;
  int pid = 0;
  // One of the journal's, or for want of an end: running, waiting, killed or "never started".
  std::string verdict;

  std::vector<std::int64_t> devices;  // positions in Run::devices; empty if it used no GPU
  std::vector<Mib> shares;
  Mib declared = 0;
  Mib peak = 0;  // 0 if it was not measured
  int ranks = 1;
  int contexts = 0;
  bool alone = false;
  bool is_unknown = false;  // it was alone because its size was not known

  bool has_started = false;
  double start = 0;               // for one that has not started, when it was last known to wait
  double end = 0;                 // for a killed one, the latest that it can have ended
  std::optional<double> seconds;  // nothing if the journal has no end
  double waited = 0;
  std::string wait_reason;

  int status = 0;  // as from waitpid
  std::string cause;
  std::string explanation;
  std::string output;

  bool has_failed() const {
    return !is_one_of(verdict, {"passed", "skipped", "running", "waiting", "void"});
  }
  std::optional<Mib> share_on(size_t device) const;
};

struct History {
  Run run;
  std::vector<Attempt> attempts;  // in order of start
  Notices notices;
  double began = 0;  // since 1970
  double wall = 0;
  bool is_live = false;  // its ctest is still running
};

// Throws an Error that names the first damaged line. A last line still being written is left out.
History read_history(const Run& run);

}  // namespace gpuguard::reporting
