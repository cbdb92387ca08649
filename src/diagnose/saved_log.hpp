// Deals the lines of a saved log out to the tests that printed them, and keeps those that failed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "diagnose/earlier_words.hpp"
#include "diagnose/log_lines.hpp"
#include "diagnose/scanner.hpp"

namespace gpuguard {

struct LoggedTest {
  std::int64_t number = 0;
  std::string name;
  std::string status;                 // as CTest put it; empty if the log ends first
  std::int64_t began = 0, ended = 0;  // in the order of the log's events
  Strings ran_beside;
  bool has_output = false;
  Scanner scanner;
  EarlierWords earlier;

  void read(std::string_view line);
  // Whether there is anything to reason from. No line may follow.
  bool finish();
};

class SavedLog {
 public:
  using Key = std::pair<std::int64_t, std::int64_t>;  // which run of ctest, and the test's number

  void feed(std::string_view bytes);
  void finish();

  std::map<Key, LoggedTest> failures;
  std::int64_t left_out = 0;  // failures that there was no room for
  std::int64_t results = 0;
  bool is_from_ctest = false;
  LoggedTest rest;  // the lines of no test: all of them, in one program's output

 private:
  void read_line(std::string_view line, bool continues);
  bool read_ctest_line(std::string_view line);
  bool read_last_test_line(std::string_view text);
  void read_summary_line();
  LoggedTest& running(std::int64_t number);
  LoggedTest& begin_test(const TestLine& line);
  void end_test(const TestLine& line);
  void close_output();
  void keep(LoggedTest&& test);
  void end_run();

  enum class Part : std::uint8_t { none, heading, output, verdict };  // of a LastTest.log entry

  LineCutter cutter_;
  std::map<std::int64_t, LoggedTest> running_;
  std::optional<LoggedTest> open_;  // the test whose output follows, without a prefix
  LoggedTest* last_reader_ = nullptr;
  Part part_ = Part::none;
  std::int64_t run_ = 0, events_ = 0;
};

}  // namespace gpuguard
