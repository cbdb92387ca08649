#include <gtest/gtest.h>

#include "cases.hpp"
#include "model/settings.hpp"
#include "model/size.hpp"
#include "util/error.hpp"
#include "util/record.hpp"

namespace gpuguard {
namespace {

TEST(Size, ReadsTheSharedTable) {
  for (const std::string& line : case_lines("size_cases.txt")) {
    const Strings parts = split(line, '|');
    const std::string expected = trim(parts.at(1));
    try {
      const Size size = parse_size(parts[0], "size");
      EXPECT_EQ(std::to_string(size.value) + (size.percent ? "%" : ""), expected) << line;
    } catch (const Error& error) {
      EXPECT_TRUE(starts_with(expected, "error: ") && contains(error.what(), expected.substr(7)))
          << line << ": " << error.what();
    }
  }
}

TEST(Record, KeepsEveryByte) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  const std::string line = Record().set("text", bytes).set("count", 7).str();
  EXPECT_EQ(line.find_first_of(";\"$[]\\ \n"), std::string::npos);
  EXPECT_EQ(Record::parse(line).text("text"), bytes);
  EXPECT_EQ(Record::parse(line).integer("count"), 7);
}

TEST(Record, PassesOverAHalfWrittenLine) {
  const auto records = Record::parse_lines("a=1\na=2\na=3");
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(records[1].integer("a"), 2);
}

TEST(Settings, IgnoreOutranksStrict) {
  const Settings settings(Record().set("STRICT", "on").set("IGNORE", "a, B;c"));
  EXPECT_TRUE(settings.is_strict("d"));
  EXPECT_FALSE(settings.is_strict("b"));
  EXPECT_FALSE(Settings(Record().set("STRICT", "a")).is_strict("ab"));
}

TEST(ChildProcess, SurvivesAHangAndACrash) {
  EXPECT_EQ(in_child_process([] { return "answer"; }, 30), "answer");
  EXPECT_EQ(in_child_process([] { return std::to_string(pause()); }, 0.05), std::nullopt);
  EXPECT_EQ(in_child_process([] { return std::to_string(raise(SIGKILL)); }, 30), std::nullopt);
}

}  // namespace
}  // namespace gpuguard
