#include "admit/rule.hpp"

#include <gtest/gtest.h>

#include "workloads.hpp"

namespace gpuguard {
namespace {

namespace sim = simulation;

// The simulation checks at every grant that no GPU is over capacity, that no newcomer has gone
// before a waiting holder, the limits on clients and cores, and that no test runs a third time.
sim::Outcome run_to_end(const sim::Suite& suite, unsigned seed = 1) {
  sim::Outcome outcome = sim::simulate(suite, seed);
  EXPECT_EQ(outcome.fault, "") << "seed " << seed;
  const auto has_ended = [](const auto& test) { return test.ended >= 0; };
  EXPECT_TRUE(std::all_of(outcome.tests.begin(), outcome.tests.end(), has_ended));
  return outcome;
}

double longest_wait(const sim::Outcome& outcome) {
  double longest = 0;
  for (const auto& test : outcome.tests) longest = std::max(longest, test.waited);
  return longest;
}

sim::Test two_steps(Mib first, Mib second) { return {{{0, 100}, {0.1, first}, {0.5, second}}, 1}; }

TEST(Rule, KeepsItsPromisesInRandomSuites) {
  int reruns = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    sim::Random random(seed);
    const sim::Growth growth{random.between(0.05, 1), random.between(0.02, 0.5), 1};
    sim::Suite suite = sim::growing(40, random.pick(1, 8), random.pick(2, 32), growth, seed);
    suite.most_clients = suite.cores = 12;
    for (sim::Test& test : suite.tests) {
      test.clients = seed % 2 == 0 ? random.pick(1, 14) : 0;
      test.cores = seed % 3 == 0 ? random.pick(0, 14) : 0;
      test.may_stop = !random.chance(0.1);
    }
    const sim::Outcome outcome = run_to_end(suite, seed);
    reruns += outcome.reruns;
    for (size_t i = 0; i < suite.tests.size(); ++i)
      EXPECT_EQ(
          suite.tests[i].may_stop ? outcome.tests[i].was_refused : outcome.tests[i].attempts - 1,
          0);
  }
  EXPECT_GT(reruns, 0) << "no suite was hard enough to deadlock";
}

TEST(Rule, AnEmptyClaimAndOneThatBarsItNeverBothRun) {
  const auto started = [](Mib held, Mib wanted) {
    Claim claim;
    claim.parts = {{"a", held, wanted}};
    claim.has_started = true;
    return claim;
  };
  Claim rerun = started(8000, 0), stale = started(0, 0);
  rerun.bars_empty = stale.is_stale = true;
  Claim queued = rerun;
  queued.has_started = false;

  EXPECT_TRUE(unseen_rival(queued, false, {started(0, 0)}, {"a"}));
  EXPECT_TRUE(unseen_rival({}, true, {rerun}, {"b", "a"}));

  EXPECT_FALSE(unseen_rival(queued, false, {started(100, 0), started(0, 100), stale}, {"a"}));
  EXPECT_FALSE(unseen_rival({}, false, {started(0, 0)}, {"a"}));
  EXPECT_FALSE(unseen_rival({}, true, {rerun}, {"b"}));
  EXPECT_FALSE(unseen_rival({}, true, {queued}, {"a"})) << "two scripts may need to overlap";
}

TEST(Rule, NobodyStarvesUnderAStreamOfSmallTests) {
  sim::Test sized = sim::one_step(100, 7700, 1), unstoppable = sized, all_contexts = sized;
  sized.known = 7800;
  unstoppable.may_stop = false;
  all_contexts.steps[0].size = 7700;
  for (const sim::Test& large : {sized, unstoppable, all_contexts, two_steps(1000, 6000)}) {
    for (const Mib known : {0, 600}) {
      sim::Random random(1);
      sim::Suite suite;
      for (int i = 0; i < 300; ++i) {
        suite.tests.push_back(sim::one_step(100, 500, random.between(0.5, 1.5)));
        suite.tests.back().known = known;
      }
      suite.tests[20] = large;
      const sim::Outcome outcome = run_to_end(suite);
      EXPECT_LT(outcome.tests[20].ended, 7);
      EXPECT_GT(outcome.seconds, 20);
    }
  }
}

TEST(Rule, HoldsNothingBackWhereAllFit) {
  for (const Mib guess : {0, 400}) {
    sim::Test test = sim::one_step(130, 300, 2);
    test.guess = guess;
    EXPECT_EQ(longest_wait(run_to_end({std::vector(16, test)})), 0);
  }
  EXPECT_EQ(longest_wait(run_to_end({std::vector(2, sim::one_step(100, 3800, 2))})), 0);
  EXPECT_EQ(longest_wait(run_to_end({std::vector(2, two_steps(1500, 3100))})), 0);
  for (unsigned seed = 0; seed < 20; ++seed)
    EXPECT_EQ(longest_wait(run_to_end(sim::mostly_contexts(seed), seed)), 0) << "seed " << seed;
}

TEST(Rule, PacksMixedSizesWithoutReruns) {
  for (const int jobs : {16, 64}) {
    for (const double start : {0.002, 0.05}) {
      const sim::Suite suite = sim::mixed_sizes(jobs, start, 1);
      const sim::Outcome outcome = run_to_end(suite);
      EXPECT_LT(outcome.seconds, 1.35 * sim::lower_bound(suite));
      EXPECT_EQ(outcome.reruns, 0);
    }
  }
}

TEST(Rule, RerunsFewGrowingTests) {
  int reruns = 0;
  for (unsigned seed = 0; seed < 2; ++seed)
    reruns += run_to_end(sim::growing(200, 1, 32, {}, seed), seed).reruns;
  EXPECT_LT(reruns, 400 / 50);
}

TEST(Rule, ADeadlockStopsTheYoungestThatMayBeStopped) {
  sim::Suite suite{std::vector(2, two_steps(3000, 6000))};
  suite.tests[1].steps[0].at = 0.05;
  const auto attempts = [&] {
    const sim::Outcome outcome = run_to_end(suite);
    return std::tuple(outcome.tests[0].attempts, outcome.tests[1].attempts, outcome.refusals);
  };
  EXPECT_EQ(attempts(), std::tuple(1, 2, 0));
  for (sim::Test& test : suite.tests) test.known = 3000;
  suite.tests[0].may_stop = false;
  EXPECT_EQ(attempts(), std::tuple(1, 2, 0));
  std::swap(suite.tests[0].may_stop, suite.tests[1].may_stop);
  EXPECT_EQ(attempts(), std::tuple(2, 1, 0));
  suite.tests[0].may_stop = false;
  EXPECT_EQ(attempts(), std::tuple(1, 1, 1));
}

Claim claim_of(Mib held, Mib wanted, int number) {
  Claim claim;
  claim.parts = {{"0", held, wanted}};
  claim.number = number;
  claim.growths = 1;
  return claim;
}

Decision judge(const Claim& mine, const std::vector<Claim>& others, const Room& room = {8000}) {
  return judge_claim(mine, mine.parts[0], mine.parts[0].wanted, others, room, 0);
}

TEST(Rule, ANewcomerOvertakesOnlyWhereBothFit) {
  Claim waiter = claim_of(1000, 7000, 3);
  EXPECT_EQ(judge(claim_of(0, 1000, 2), {waiter}), Decision::grant);
  EXPECT_EQ(judge(claim_of(0, 1001, 2), {waiter}), Decision::behind_claims);
  waiter.is_stuck = true;
  EXPECT_EQ(judge(claim_of(0, 1001, 2), {waiter}), Decision::grant);
  EXPECT_EQ(judge(claim_of(0, 1001, 2), {claim_of(0, 7000, 1)}), Decision::behind_claims);
  EXPECT_EQ(judge(claim_of(0, 1001, 2), {claim_of(0, 7000, 3)}), Decision::grant);
}

TEST(Rule, KeepsToTheClientLimitOnASecondGpuToo) {
  Claim mine = claim_of(0, 100, 2), other = claim_of(100, 0, 1);
  mine.parts.push_back({"1", 100});
  mine.clients = other.clients = 8;
  EXPECT_EQ(judge(mine, {other}, {8000, 0, 0, 16}), Decision::grant);
  EXPECT_EQ(judge(mine, {other}, {8000, 0, 0, 15}), Decision::behind_claims);
}

TEST(Rule, CoresGoToTheEarliestTestsThatFit) {
  const auto waiting = [](int pid, int cores) {
    Claim claim;
    claim.pid = pid;
    claim.cores = cores;
    claim.lacks_cores = true;
    return claim;
  };
  Claim running;
  running.cores = 8;
  running.has_started = true;
  std::vector<Claim> others = {waiting(3, 4), running, waiting(2, 6), waiting(1, 12)};
  EXPECT_TRUE(has_cores(waiting(4, 2), others, 16));
  EXPECT_FALSE(has_cores(waiting(4, 4), others, 16));
  EXPECT_TRUE(has_cores(waiting(0, 8), others, 16));
  EXPECT_FALSE(has_cores(waiting(4, 2), {waiting(1, 32)}, 16));

  // No cores are kept for a test that could not use them.
  others = {waiting(1, 12), waiting(2, 12), waiting(3, 12)};
  others[0].lacks_cores = false;
  others[1].is_stale = true;
  others[2].run = "another";
  EXPECT_TRUE(has_cores(waiting(4, 16), others, 16));
}

TEST(Rule, OfHoldersThatFitTheLargestGoesFirst) {
  Claim small = claim_of(100, 2000, 1);
  const Claim large = claim_of(100, 7000, 2);
  EXPECT_EQ(judge(small, {large}), Decision::behind_claims);
  EXPECT_EQ(judge(large, {small}), Decision::grant);
  small.parts[0].used = 1500;
  EXPECT_EQ(judge(small, {large}), Decision::grant);
  EXPECT_EQ(judge(large, {small}), Decision::behind_claims);
}

TEST(Rule, CountsOutsidersAndOverruns) {
  const std::vector<Claim> others = {claim_of(2000, 0, 1)};
  EXPECT_EQ(judge(claim_of(0, 3000, 2), others, {8000, 3000}), Decision::grant);
  EXPECT_EQ(judge(claim_of(0, 3000, 2), others, {8000, 3000, 1}), Decision::behind_claims);
  EXPECT_EQ(judge(claim_of(0, 5001, 2), others, {8000, 3000}), Decision::behind_outsiders);
}

TEST(Rule, LeavesRoomForALargerTestOnlyWhileThatGrows) {
  Claim larger = claim_of(4000, 0, 1);
  larger.growths = 3;
  EXPECT_EQ(judge(claim_of(500, 3000, 2), {larger}), Decision::grant);
  EXPECT_EQ(judge(claim_of(500, 3001, 2), {larger}), Decision::behind_claims);
  larger.first_held = -3;
  larger.last_grown = -2;
  EXPECT_EQ(judge(claim_of(500, 4000, 2), {larger}), Decision::grant);
  larger.parts[0].wanted = 7900;
  EXPECT_EQ(judge(claim_of(500, 4000, 2), {larger}), Decision::grant) << "or both wait for ever";
}

}  // namespace
}  // namespace gpuguard
