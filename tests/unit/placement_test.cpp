#include "schedule/placement.hpp"

#include <gtest/gtest.h>

#include <set>

#include "ctest/resources.hpp"
#include "gpu/detect.hpp"

namespace gpuguard {
namespace {

Test test_of(int ranks, Size memory, int gpus = 1) {
  Test test;
  test.needs.declared = true;
  test.needs.ranks = ranks;
  test.needs.memory = memory;
  test.needs.gpus = gpus;
  return test;
}

std::vector<Ticket> place(const std::string& described, const std::vector<Test>& tests) {
  const auto devices = described_devices(described, std::nullopt);
  std::vector<Mib> budgets;
  for (const Device& device : devices) budgets.push_back(device.free);
  return Placer(devices, budgets, Settings(Record().set("CONTEXT_MEMORY", "100M")), "", true)
      .place(tests);
}

using Numbers = std::vector<std::int64_t>;

TEST(Placement, CountsAContextForEveryRank) {
  EXPECT_EQ(place("90:8000M", {test_of(4, {500})})[0].shares, Numbers{2400});
  EXPECT_EQ(place("90:8000M", {test_of(4, {0})})[0].shares, Numbers{400});
}

TEST(Placement, DealsRanksOverDistinctDevices) {
  const Ticket ticket = place("90:8000M,90:8000M", {test_of(5, {500}, 2)})[0];
  EXPECT_EQ(ticket.devices, (Numbers{0, 1}));
  EXPECT_EQ(ticket.shares, (Numbers{1800, 1200}));
  EXPECT_EQ(place("90:8G,90:8G,90:8G", {test_of(2, {500}, 3)})[0].shares,
            (Numbers{1200, 1200, 1200}));
}

TEST(Placement, APercentageIncludesContexts) {
  EXPECT_EQ(place("90:8000M", {test_of(4, {25000, true})})[0].shares, Numbers{2000});
  EXPECT_EQ(place("90:8000M", {test_of(4, {1000, true})})[0].shares, Numbers{400});
  EXPECT_TRUE(place("90:8000M", {test_of(1, {Size::whole, true})})[0].alone);
}

TEST(Placement, RefusesOnlyWhatCanNeverFit) {
  EXPECT_EQ(place("90:8000M", {test_of(1, {7900})})[0].refusal, "");
  EXPECT_EQ(place("90:8000M", {test_of(1, {7901})})[0].refusal, "gpu-too-small");
  EXPECT_EQ(place("90:8000M", {test_of(1000000, {1 << 30})})[0].refusal, "gpu-too-small");
  EXPECT_EQ(place("90:8000M", {test_of(2, {1}, 2)})[0].refusal, "gpu-not-found");
  EXPECT_EQ(place("86:2G,90:8000M", {test_of(1, {7000})})[0].devices, Numbers{1});
}

TEST(Placement, PoolsOnlyDevicesThatAreAlike) {
  EXPECT_TRUE(place("90:8G,90:8G", {test_of(1, {1})})[0].pooled);
  EXPECT_FALSE(place("90:8G,90:9G", {test_of(1, {1})})[0].pooled);
  EXPECT_FALSE(place("90:8G,90:8G", {test_of(1, {1}), test_of(2, {1}, 2)})[0].pooled);
}

TEST(Lanes, NeverPromiseMoreThanTheyCover) {
  Lanes lanes;
  for (Mib share = 1; share <= 8000; share += 37) {
    Ticket ticket;
    ticket.devices = {0};
    ticket.shares = {share};
    const Strings names = split(lanes.locks(ticket, {8000}), ';');
    EXPECT_GE(static_cast<Mib>(std::set(names.begin(), names.end()).size()) * 8000,
              share * Lanes::per_device);
    EXPECT_LT(std::stoi(split(names.back(), '_').at(2)), Lanes::per_device);
  }
}

TEST(Spec, IsReadBackOnlyIfItIsOurs) {
  EXPECT_EQ(budgets_in_spec(spec_json({100, 200}, false), 2), (Numbers{100, 200}));
  EXPECT_EQ(budgets_in_spec(spec_json({100}, false), 2), std::nullopt);
  EXPECT_EQ(budgets_in_spec(R"({"local": [{"gpus": [{"id": "0", "slots": 100}]}]})", 1),
            std::nullopt);
}

}  // namespace
}  // namespace gpuguard
