// Deals the lines of a saved log out to the tests that printed them, and keeps those to explain.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "diagnose/line_prefix.hpp"
#include "diagnose/log_lines.hpp"
#include "diagnose/own_messages.hpp"
#include "diagnose/scanner.hpp"

namespace gpuguard {

struct LoggedTest {
  std::int64_t number = 0;
  std::string name;
  std::string status;                 // as CTest put it; empty if the log ends first
  std::int64_t began = 0, ended = 0;  // in the order of the log's events
  Strings ran_beside;
  int ranks = 1;
  bool has_output = false;
  Scanner scanner;
  OwnMessages own;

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
  std::map<Key, LoggedTest> doubtful_passes;  // whose output hints at a defect all the same
  std::int64_t left_out = 0;                  // failures that there was no room for
  std::int64_t results = 0;
  bool is_from_ctest = false;
  bool build_stopped = false;  // before the tests; after them, it is only CTest's status
  LoggedTest rest;             // the lines of no test: all of them, in one program's output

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
  void keep_if_doubtful(LoggedTest& passed);
  void end_run();

  enum class Part : std::uint8_t { none, heading, output, verdict };  // of a LastTest.log entry

  LineCutter cutter_;
  LinePrefix prefix_;
  Scanner since_last_start_;  // lines of no test, while some test has no result yet
  bool has_stray_lines_ = false;
  std::map<std::int64_t, LoggedTest> running_;
  std::optional<LoggedTest> open_;  // the test whose output follows, without a prefix
  LoggedTest* last_reader_ = nullptr;
  Part part_ = Part::none;
  std::int64_t run_ = 0, events_ = 0;
};

}  // namespace gpuguard
