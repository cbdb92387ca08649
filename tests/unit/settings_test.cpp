#include "model/settings.hpp"

#include <gtest/gtest.h>

#include "cases.hpp"
#include "model/typos.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"

namespace gpuguard {
namespace {

TEST(Settings, ARerunFailsOnlyWhereItIsNamed) {
  EXPECT_FALSE(Settings(Record().set("STRICT", "ON")).is_strict("gpu-rerun"));
  EXPECT_TRUE(Settings(Record().set("STRICT", "gpu-not-found,GPU-rerun")).is_strict("gpu-rerun"));
  EXPECT_FALSE(
      Settings(Record().set("STRICT", "gpu-rerun").set("IGNORE", "ON")).is_strict("gpu-rerun"));
}

TEST(Settings, AnUnsetOneIsEmpty) {
  EXPECT_EQ(Settings().text("BUDGETS"), "");
  EXPECT_NO_THROW(Settings().validate());
}

TEST(Settings, EverySwitchIsValidated) {
  for (const char* name : {"RERUN", "MPS", "APPLY_WORKAROUNDS"})
    EXPECT_THROW(Settings(Record().set(name, "maybe")).validate(), Error) << name;
}

TEST(Typos, ReadsTheSharedTable) {
  for (const std::string& line : case_lines("typo_cases.txt")) {
    const Strings parts = split(line, '|');
    const std::string variable = trim(parts.at(0));
    const char* const variables[] = {variable.c_str(), nullptr};
    Strings found;
    for (const Notice& typo : find_typos(variables, {"site-scratch-io"})) {
      found.push_back(typo.id);
      if (ends_with(typo.message, "?")) found.push_back(words(typo.message, " ?").back());
    }
    EXPECT_EQ(found, words(parts.at(1))) << line;
  }
}

TEST(Spelling, CountsEdits) {
  EXPECT_EQ(edit_distance("kitten", "sitting"), 3U);
  EXPECT_EQ(edit_distance("MSP", "mps"), 1U);
  EXPECT_EQ(edit_distance("", "abc"), 3U);
  EXPECT_EQ(edit_distance("abc", ""), 3U);
}

TEST(Spelling, SuggestsOnlyANameThatIsNear) {
  const Strings names = {"solver.large", "solver.small", "fft"};
  EXPECT_EQ(nearest_name("solver.smal", names), "solver.small");
  EXPECT_EQ(nearest_name("FFT", names), "fft");
  EXPECT_EQ(nearest_name("'solver.large'", names), "solver.large");
  EXPECT_EQ(nearest_name("amr", names), std::nullopt);
  EXPECT_EQ(nearest_name("amr", {}), std::nullopt);
}

}  // namespace
}  // namespace gpuguard
