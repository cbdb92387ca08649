// Simulates ctest runs over the real granting rule: how many tests of unknown size are run again,
// and how long a run takes beside a bound that no schedule can beat. The seeds are fixed.
//
//   c++ -std=c++17 -O2 -Isrc -Itests/unit -o granting benchmarks/granting.cpp
//       tests/unit/simulation.cpp src/admit/rule.cpp
//   ./granting [<suites of 250 tests for each row>]
#include <cstdio>
#include <cstdlib>

#include "workloads.hpp"

using namespace gpuguard::simulation;

namespace {

struct Totals {
  long tests = 0, reruns = 0, refusals = 0;
  double seconds = 0, bound = 0, worst = 0;

  void add(const Suite& suite, const Outcome& outcome) {
    if (!outcome.fault.empty()) {
      std::fprintf(stderr, "granting: %s\n", outcome.fault.c_str());
      std::exit(1);
    }
    tests += static_cast<long>(suite.tests.size());
    reruns += outcome.reruns;
    refusals += outcome.refusals;
    seconds += outcome.seconds;
    bound += lower_bound(suite);
    worst = std::max(worst, outcome.seconds / lower_bound(suite));
  }
  void print() const {
    std::printf("%7ld %6.2f%% %8ld %11.2f %6.2f\n", tests,
                100.0 * static_cast<double>(reruns) / static_cast<double>(tests), refusals,
                seconds / bound, worst);
    std::fflush(stdout);
  }
};

void heading(const char* title) {
  std::printf("\n%-36s  tests   rerun  refused  time/bound  worst\n", title);
}

}  // namespace

int main(int count, char** arguments) {
  const int suites = count > 1 ? std::atoi(arguments[1]) : 16;
  if (count > 2 || suites < 1) {
    std::fputs("usage: granting [<suites of 250 tests for each row>]\n", stderr);
    return 2;
  }
  heading("One allocation of 300 to 5,000 MiB");
  for (const double start : {0.002, 0.05}) {
    for (const int jobs : {16, 64}) {
      Totals row;
      for (unsigned seed = 0; seed < 100; ++seed) {
        const Suite suite = mixed_sizes(jobs, start, seed);
        row.add(suite, simulate(suite, seed));
      }
      std::printf("a context takes %2.0f ms, -j%-11d", start * 1000, jobs);
      row.print();
    }
  }

  heading("Growing in steps, median 1/10 card");
  Totals all;
  unsigned seed = 0;
  for (const double period : {0.1, 0.5, 1.0}) {
    for (const auto& [gpus, jobs] : {std::pair(1, 4),
                                     {1, 16},
                                     {1, 64},
                                     {1, 128},
                                     {2, 32},
                                     {4, 16},
                                     {4, 64},
                                     {8, 32},
                                     {8, 128}}) {
      Totals row;
      for (int i = 0; i < suites; ++i) {
        const Suite suite = growing(250, gpus, jobs, {period}, ++seed);
        const Outcome outcome = simulate(suite, seed);
        row.add(suite, outcome);
        all.add(suite, outcome);
      }
      std::printf("for %3.0f%% of its time, %d GPU, -j%-5d", period * 100, gpus, jobs);
      row.print();
    }
  }
  std::printf("%-36s", "all");
  all.print();
}
