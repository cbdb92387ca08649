// The simulated suites that the granting rule is tested and measured on.
#pragma once

#include <algorithm>

#include "simulation.hpp"

namespace gpuguard::simulation {

// Makes a context, which takes `start` seconds, then allocates once and holds that for `seconds`.
inline Test one_step(Mib context, Mib size, double seconds, double start = 0.002) {
  return {{{0, context}, {start, context + size}}, start + seconds};
}

// 60 such tests of 300 to 5,000 MiB and one second, on 8,000 MiB.
inline Suite mixed_sizes(int jobs, double start, unsigned seed) {
  Random random(seed);
  Suite suite{{}, jobs};
  for (int i = 0; i < 60; ++i)
    suite.tests.push_back(one_step(100, random.pick(300, 5000), 1, start));
  return suite;
}

// 16 MPI tests on 80 GiB. Each has 1 to 11 ranks, and each rank a context of 680 MiB and a few
// small allocations. They fit together.
inline Suite mostly_contexts(unsigned seed) {
  Random random(seed);
  for (;;) {
    Suite suite{{}, 16, 1, 81000};
    Mib sum = 0;
    for (int i = 0; i < 16; ++i) {
      const int ranks = random.pick(1, 11);
      Test test{{{random.between(0.1, 0.3), 680 * ranks}}, random.between(4, 20)};
      for (int more = random.pick(0, 6); more > 0; --more) {
        const Test::Step last = test.steps.back();
        test.steps.push_back(
            {last.at + random.between(0, 0.6), last.size + random.pick(1, 30) * ranks});
      }
      sum += test.steps.back().size * 17 / 16;
      suite.tests.push_back(test);
    }
    if (sum <= suite.capacity) return suite;
  }
}

struct Growth {
  double period = 0.5;  // the part of a test's time in which it allocates
  double median = 0.1;  // of a card
  double sigma = 0.8;
};

// On cards of 8,000 MiB. Sizes are log-normal, from 150 MiB to nine tenths of a card, and times
// too, about 2 s. After a context of 100 MiB a test allocates 1 to 8 times, at random times and in
// random parts. One in ten uses 2 to 4 GPUs. One in ten starts with a size, which for a fifth of
// those is a third too small. One in a hundred may not be stopped.
inline Suite growing(int count, int gpus, int jobs, const Growth& growth, unsigned seed) {
  Random random(seed);
  Suite suite{{}, jobs, gpus};
  for (int i = 0; i < count; ++i) {
    const double size =
        std::clamp(random.log_normal(8000 * growth.median, growth.sigma), 150., 7200.);
    Test test{{{0.01, 100}}, 0.02 + random.log_normal(2, 0.7)};
    std::vector<double> times(random.pick(1, 8));
    std::vector<double> sizes(times.size(), size);
    for (double& time : times)
      time = 0.01 + random.between(0, growth.period * (test.seconds - 0.02));
    for (size_t j = 1; j < sizes.size(); ++j) sizes[j] = random.between(101, size);
    std::sort(times.begin(), times.end());
    std::sort(sizes.begin(), sizes.end());
    for (size_t j = 0; j < sizes.size(); ++j)
      test.steps.push_back({times[j], static_cast<Mib>(sizes[j])});
    if (random.chance(0.1)) test.gpus = random.pick(2, 4);
    if (random.chance(0.1)) test.known = static_cast<Mib>(random.chance(0.2) ? size * 2 / 3 : size);
    test.may_stop = !random.chance(0.01);
    suite.tests.push_back(test);
  }
  return suite;
}

}  // namespace gpuguard::simulation
