// A ctest run in simulated time, in which launchers drive the real granting rule.
#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "model/size.hpp"

namespace gpuguard::simulation {

// Not the standard distributions, whose numbers differ between libraries.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}
  double between(double low, double high) {
    return low + (high - low) * (static_cast<double>(engine_()) + 0.5) / 4294967296.0;
  }
  int pick(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool chance(double part) { return between(0, 1) < part; }
  double log_normal(double median, double sigma) {
    const double radius = std::sqrt(-2 * std::log(between(0, 1)));
    return median * std::exp(sigma * radius * std::cos(between(0, 2 * M_PI)));
  }

 private:
  std::mt19937 engine_;
};

struct Test {
  struct Step {
    double at = 0;  // seconds into the test, waits not counted
    Mib size = 0;   // all that it then has on each of its GPUs
  };
  std::vector<Step> steps;  // the first makes its contexts, and the rest allocate
  double seconds = 0;
  Mib known = 0;  // the size that it starts with; 0 if unknown
  Mib guess = 0;  // what it asks for its contexts before it has seen one, if that is more
  int gpus = 1;
  int clients = 0;
  int cores = 0;
  bool may_stop = true;
};

struct Suite {
  std::vector<Test> tests;
  int jobs = 16;
  int gpus = 1;
  Mib capacity = 8000;
  int most_clients = 48;
  int cores = 64;
};

struct Outcome {
  struct Test {
    int attempts = 0;
    bool was_refused = false;
    double waited = 0;
    double ended = -1;
  };
  std::vector<Test> tests;
  double seconds = 0;
  int reruns = 0;
  int refusals = 0;
  std::string fault;  // the first promise of the rule that was broken
};

Outcome simulate(const Suite& suite, unsigned seed);

// No schedule is shorter: by memory and time, by the jobs, and by the longest test.
double lower_bound(const Suite& suite);

}  // namespace gpuguard::simulation
