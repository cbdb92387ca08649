#include "report/advice.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "model/measurement.hpp"
#include "report/occupancy.hpp"
#include "report/wording.hpp"

namespace gpuguard::reporting {
namespace {

// Advice must bear on this much of the run.
constexpr double least_seconds = 0.5;
constexpr double least_part = 0.1;

constexpr std::int64_t many_contexts = 32;

std::string part_of_run(double seconds, const History& history) {
  return duration_text(seconds) + " (" + percent_text(seconds, history.wall) + " of the run)";
}

double time_when(const History& history, const std::function<bool(const Stretch&)>& holds) {
  double seconds = 0;
  for_each_stretch(history, [&](const Stretch& now) { seconds += holds(now) ? now.seconds : 0; });
  return seconds;
}

bool any_running(const Stretch& now, const std::function<bool(const Attempt*)>& matches) {
  return std::any_of(now.running.begin(), now.running.end(), matches);
}

// The repeats of a test follow one another, whatever room there is.
bool holds_back_next(const Stretch& now) {
  return now.next && !now.running.empty() && !any_running(now, [&](const Attempt* attempt) {
           return attempt->test == now.next->test || attempt->verdict == "killed";
         });
}

bool has_jobs_for_next(const Stretch& now, const Run& run) {
  int ranks = now.next->ranks;
  for (const Attempt* attempt : now.running) ranks += attempt->ranks;
  return run.jobs == 0 || ranks <= run.jobs;
}

Advice on_unmeasured(const History& history) {
  std::set<std::string> unknown;
  std::set<std::string> on_gpus;
  for (const Attempt& attempt : history.attempts) {
    if (attempt.is_unknown) unknown.insert(attempt.test);
    if (!attempt.devices.empty()) on_gpus.insert(attempt.test);
  }
  if (unknown.empty() || on_gpus.size() < 2) return {};
  const double seconds = time_when(history, [](const Stretch& now) {
    return any_running(now, [](const Attempt* one) { return one->is_unknown && one->seconds; });
  });
  return {"Give tests a size",
          count_of(static_cast<std::int64_t>(unknown.size()), "test") +
              " of unknown size ran alone for " + part_of_run(seconds, history) + ": " +
              some_of({unknown.begin(), unknown.end()}) + ".",
          history.run.devices[0].source == Source::described
              ? "Nothing is measured on a described GPU, so declare GPU_MEMORY."
              : "Those that passed are now measured. `gpuguard budgets --write` keeps the sizes "
                "for fresh builds.",
          seconds};
}

Advice on_declarations(const History& history) {
  std::map<std::string, Measurement> tests;
  for (const Attempt& attempt : history.attempts) {
    if (attempt.alone) continue;
    Measurement& test = tests[attempt.test];
    test.peak = std::max(test.peak, attempt.peak);
    test.declared = std::max(test.declared, attempt.declared);
    test.complete |= attempt.verdict == "passed";
  }
  std::set<std::string> padded;
  std::multimap<Mib, std::string, std::greater<>> by_excess;
  for (const auto& [name, test] : tests) {
    if (!test.complete || test.peak == 0 || test.declared <= 2 * test.estimate()) continue;
    padded.insert(name);
    by_excess.emplace(test.declared - test.peak, name + " (" + memory_text(test.declared) +
                                                     " for " + memory_text(test.peak) + ")");
  }
  const auto is_padded = [&](const Attempt* attempt) { return padded.count(attempt->test) > 0; };
  const double seconds = time_when(history, [&](const Stretch& now) {
    return holds_back_next(now) && has_jobs_for_next(now, history.run) && !now.next->alone &&
           !any_running(now, [](const Attempt* attempt) { return attempt->alone; }) &&
           !fits_beside(*now.next, now.running, history.run) &&
           (is_padded(now.next) || any_running(now, is_padded));
  });
  Strings names;
  for (const auto& entry : by_excess) names.push_back(entry.second);
  return {"Declare less memory",
          "The next test had no room for " + part_of_run(seconds, history) + ", and " +
              count_of(static_cast<std::int64_t>(names.size()), "test") +
              " declared over twice the measured peak: " + some_of(names) + ".",
          "Lower GPU_MEMORY or the budget; `gpuguard budgets` lists both figures.", seconds};
}

Advice on_mps(const History& history) {
  if (history.run.mps != Mps::possible || history.run.settings.ignores("gpu-mps-off")) return {};
  std::int64_t contexts = 0;
  for (const Attempt& attempt : history.attempts) contexts += attempt.contexts;
  if (contexts < many_contexts) return {};
  const double seconds = time_when(history, [&](const Stretch& now) {
    std::vector<size_t> sharing(history.run.devices.size());
    for (const Attempt* attempt : now.running) {
      for (const std::int64_t device : attempt->devices) {
        sharing[device] += attempt->contexts / attempt->devices.size();
        if (sharing[device] > 1) return true;
      }
    }
    return false;
  });
  return {"Turn on MPS",
          std::to_string(contexts) + " processes made a context, and several took turns on a GPU " +
              "for " + part_of_run(seconds, history) + ".",
          "`GPUGUARD_MPS=ON ctest` runs them side by side.", seconds};
}

Advice on_jobs(const History& history) {
  const double seconds = time_when(history, [&](const Stretch& now) {
    return holds_back_next(now) && !has_jobs_for_next(now, history.run) &&
           fits_beside(*now.next, now.running, history.run);
  });
  if (seconds < history.wall / 3) return {};
  const std::string room =
      "there was memory for the next test for " + part_of_run(seconds, history);
  if (history.run.jobs == 1) {
    return {"Run tests in parallel", "ctest ran one test at a time, though " + room + ".",
            "Use `ctest -j <cores>`; GpuGuard keeps the tests within the GPU's memory.", seconds};
  }
  return {"Raise -j",
          "-j" + std::to_string(history.run.jobs) + " was the limit: " + room +
              ", but too few jobs were free. A test takes one for each rank.",
          "Raise it if the machine has cores to spare.", seconds};
}

Advice on_longest(const History& history) {
  const Attempt* longest = nullptr;
  bool has_others = false;
  for (const Attempt& attempt : history.attempts) {
    if (!attempt.seconds) continue;
    has_others |= longest && longest->test != attempt.test;
    if (!longest || attempt.seconds > longest->seconds) longest = &attempt;
  }
  if (!has_others || longest->end - longest->start < history.wall * 2 / 3) return {};
  const double seconds =
      time_when(history, [&](const Stretch& now) { return now.running == Attempts{longest}; });
  if (seconds < history.wall / 3) return {};
  return {"Split the longest test",
          longest->test + " took " + part_of_run(longest->end - longest->start, history) +
              ", and for " + duration_text(seconds) + " nothing else ran.",
          "No schedule ends sooner than this test: split it, or give it a smaller problem.",
          seconds};
}

// A wait's reason names programs as "name (pid 7, ...)" and tests as "test name (user, pid 7,
// ...)".
bool names_outsider(const std::string& reason, const std::set<std::string>& own_pids) {
  const Strings parts = words(reason, " ,()");
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i - 1] == "pid" && own_pids.count(parts[i]) == 0) return true;
  }
  return contains(reason, "other programs (");
}

Advice on_outsiders(const History& history) {
  std::set<std::string> own_pids;
  for (const Attempt& attempt : history.attempts) own_pids.insert(std::to_string(attempt.pid));
  std::multimap<double, double> waits;
  const Attempt* longest = nullptr;
  for (const Attempt& attempt : history.attempts) {
    if (!names_outsider(attempt.wait_reason, own_pids)) continue;
    waits.emplace(attempt.start - attempt.waited, attempt.start);
    if (!longest || attempt.waited > longest->waited) longest = &attempt;
  }
  if (!longest) return {};
  double seconds = 0;
  double covered = 0;
  for (const auto& [from, to] : waits) {
    seconds += std::max(to - std::max(from, covered), 0.0);
    covered = std::max(covered, to);
  }
  return {"Find a quieter GPU",
          count_of(static_cast<std::int64_t>(waits.size()), "test") + " waited for " +
              part_of_run(seconds, history) + " while other programs or runs held memory. " +
              longest->test + " waited longest: " + longest->wait_reason + ".",
          "Run when they have ended, or choose another GPU with `CUDA_VISIBLE_DEVICES`.", seconds};
}

}  // namespace

std::vector<Advice> advise(const History& history) {
  std::vector<Advice> all;
  for (const auto rule :
       {on_unmeasured, on_declarations, on_mps, on_jobs, on_longest, on_outsiders}) {
    const Advice advice = rule(history);
    if (advice.seconds < std::max(least_seconds, least_part * history.wall)) continue;
    const auto weaker = [&](const Advice& other) { return other.seconds < advice.seconds; };
    all.insert(std::find_if(all.begin(), all.end(), weaker), advice);
  }
  return all;
}

}  // namespace gpuguard::reporting
