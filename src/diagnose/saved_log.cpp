#include "diagnose/saved_log.hpp"

namespace gpuguard {
namespace {

constexpr size_t most_running = 512;
constexpr size_t most_failures = 500;
constexpr size_t most_bare_failures = 200;  // so that those with clues find room
constexpr size_t most_doubtful_passes = 100;
constexpr size_t longest_name = 200;

}  // namespace

void LoggedTest::read(std::string_view line) {
  line = without_measurement(line);
  if (line.empty()) return;
  has_output = true;
  if (!own.take(line)) scanner.read_line(line);
}

bool LoggedTest::finish() {
  own.close();
  return !scanner.finish().lines.empty() || !own.causes.empty();
}

void SavedLog::feed(std::string_view bytes) {
  cutter_.feed(bytes,
               [this](std::string_view line, bool continues) { read_line(line, continues); });
}

void SavedLog::finish() {
  cutter_.finish([this](std::string_view line, bool continues) { read_line(line, continues); });
  end_run();
  rest.finish();
}

void SavedLog::read_line(std::string_view line, bool continues) {
  if (continues) {
    if (last_reader_) last_reader_->read(line);
    return;
  }
  last_reader_ = nullptr;
  line = prefix_.strip(without_stamp(line));
  std::string_view text = without_indent(line);
  if (text.empty() || (part_ != Part::none && read_last_test_line(text))) return;
  // Within one test's output, such a prefix is a rank's.
  const std::int64_t number = open_ ? -1 : take_number(text);
  if (number >= 0 && take_prefix(text, ": ")) {
    last_reader_ = &running(number);
    line = text;
    if (take_prefix(text, "Test command: ")) {
      last_reader_->ranks = ranks_in_command(text);
      line = "Test command";
    }
  } else if (part_ == Part::none && read_ctest_line(line)) {
    return;
  } else {
    last_reader_ = open_ ? &*open_ : &rest;
    if (!open_ && is_from_ctest && !running_.empty()) {
      has_stray_lines_ = true;
      since_last_start_.read_line(line);
    }
  }
  last_reader_->read(line);
  if (last_reader_ == &rest && !failures.empty()) read_summary_line();
}

bool SavedLog::read_ctest_line(std::string_view line) {
  std::string_view text = without_indent(line);
  if (const auto result = parse_result(text)) {
    end_test(*result);
  } else if (const std::int64_t number = take_number(text); number < 0) {
    // CTest indents this line, which a program's own "Start 1: ..." seldom is.
    const auto start = line[0] == ' ' ? parse_start(text) : std::nullopt;
    if (start) {
      begin_test(*start);
    } else if (take_prefix(text, "Test project ") ||
               (!open_ && take_prefix(text, "Start testing: "))) {
      end_run();
    } else {
      return false;
    }
  } else if (take_prefix(text, "% tests passed")) {
    close_output();
    prefix_.may_change = true;
  } else if (!open_ && take_prefix(text, "/") && take_number(text) >= 0 &&
             take_prefix(text, " Testing: ")) {
    open_ = std::move(begin_test({number, text, {}}));
    running_.erase(number);
    part_ = Part::heading;
  } else {
    return false;
  }
  return true;
}

bool SavedLog::read_last_test_line(std::string_view text) {
  if (!open_) return false;
  if (part_ == Part::heading) {
    if (take_prefix(text, "Command: ")) open_->ranks = ranks_in_command(text);
    if (contains(text, "\" start time: ")) part_ = Part::output;
  } else if (part_ == Part::output) {
    if (!take_prefix(text, "Test time = ")) return false;
    part_ = Part::verdict;
  } else if (take_prefix(text, "Test ")) {
    ++results;
    open_->status = open_->own.has_timed_out ? "Timeout" : "Failed";
    if (take_prefix(text, "Pass")) {
      keep_if_doubtful(*open_);
      open_.reset();
    }
    close_output();
  }
  return true;
}

// After the run comes "gpuguard: <id>: <test>, <test>: <cause>", even with no test's output.
void SavedLog::read_summary_line() {
  const Explanation* notice = rest.own.just_begun();
  const size_t end = notice ? notice->cause.find(": ") : std::string::npos;
  if (end == std::string::npos || !is_cause_id(notice->id)) return;
  // These are also noted of a test that then failed for its own reasons.
  if (is_one_of(notice->id, {"gpu-busy", "gpu-over-budget"})) return;
  const std::string names = notice->cause.substr(0, end);
  for (const std::string& entry : split(names.substr(0, names.rfind(" and ")), ',')) {
    const std::string name = trim(entry);
    for (auto it = failures.lower_bound({run_, 0}); it != failures.end(); ++it) {
      auto& causes = it->second.own.causes;
      if (it->second.name == name && !it->second.has_output && causes.size() < 3)
        causes.push_back({notice->id, notice->cause.substr(end + 2), {}, ""});
    }
  }
}

LoggedTest& SavedLog::running(std::int64_t number) {
  const auto known = running_.find(number);
  if (known != running_.end()) return known->second;
  if (running_.size() == most_running) return rest;
  return running_[number];
}

LoggedTest& SavedLog::begin_test(const TestLine& line) {
  close_output();
  if (!is_from_ctest) build_stopped = rest.scanner.finish().has(Clue::build_stopped);
  is_from_ctest = true;
  prefix_.may_change = false;
  if (has_stray_lines_) since_last_start_ = {};
  has_stray_lines_ = false;
  running_.erase(line.number);
  if (running_.size() == most_running) running_.erase(running_.begin());
  LoggedTest& test = running_[line.number];
  test.number = line.number;
  test.name = line.name.substr(0, longest_name);
  test.began = ++events_;
  return test;
}

void SavedLog::end_test(const TestLine& line) {
  close_output();
  is_from_ctest = true;
  ++results;
  auto entry = running_.extract(line.number);
  // With --repeat, the last attempt decides.
  const Key key{run_, line.number};
  if (!failures.empty() && key <= failures.rbegin()->first) failures.erase(key);
  if (line.status == "Passed" && entry && entry.mapped().has_output) {
    entry.mapped().number = line.number;
    entry.mapped().name = line.name.substr(0, longest_name);
    keep_if_doubtful(entry.mapped());
  }
  if (line.status == "Passed" || is_one_of(line.status, {"Skipped", "Not Run (Disabled)"})) return;

  LoggedTest& test = open_.emplace(entry ? std::move(entry.mapped()) : LoggedTest{});
  test.number = line.number;
  test.name = line.name.substr(0, longest_name);
  test.status = line.status.substr(0, 40);
  test.ended = ++events_;
  if (test.began == 0) test.began = test.ended;
  size_t seen = 0;
  for (auto it = running_.begin(); it != running_.end() && seen < 4; ++it, ++seen) {
    if (it->second.began > 0) test.ran_beside.push_back(it->second.name);
  }
  if (running_.size() > seen)
    test.ran_beside.push_back(std::to_string(running_.size() - seen) + " more");
  // A verbose log has shown its output already.
  if (test.has_output) close_output();
}

void SavedLog::close_output() {
  if (open_) keep(std::move(*open_));
  open_.reset();
  part_ = Part::none;
}

void SavedLog::keep(LoggedTest&& test) {
  const bool has_clues = test.finish();
  if (failures.size() >= (has_clues ? most_failures : most_bare_failures)) {
    ++left_out;
    return;
  }
  const Key key{run_, test.number};
  failures.insert_or_assign(key, std::move(test));
}

void SavedLog::keep_if_doubtful(LoggedTest& passed) {
  if (!passed.finish() || doubtful_passes.size() == most_doubtful_passes) return;
  Circumstances around;
  around.ranks = passed.ranks;
  // Configure's findings may come later, from the build tree.
  around.findings = {{"openmpi-cuda-finalize-sleep", "warning", "", ""}};
  if (diagnose_passed(passed.scanner.finish(), around).empty()) return;
  passed.status = "Passed";
  const Key key{run_, passed.number};
  doubtful_passes.insert_or_assign(key, std::move(passed));
}

void SavedLog::end_run() {
  close_output();
  for (auto& [number, test] : running_) {
    if (test.began > 0) {
      test.ended = events_ + 1;
      if (has_stray_lines_) {
        test.scanner.add(since_last_start_.finish());
        test.has_output = true;
      }
      keep(std::move(test));
    } else if (test.finish()) {
      // No test by that number began, so the prefix was a rank's.
      rest.scanner.add(test.scanner.finish());
      for (const Explanation& cause : test.own.causes) {
        if (rest.own.causes.size() < 3) rest.own.causes.push_back(cause);
      }
    }
  }
  running_.clear();
  since_last_start_ = {};
  has_stray_lines_ = false;
  ++run_;
}

}  // namespace gpuguard
