#include "report/history.hpp"

#include <algorithm>
#include <map>

#include "exec/journal.hpp"
#include "report/occupancy.hpp"
#include "util/error.hpp"
#include "util/fields.hpp"
#include "util/processes.hpp"
#include "util/system.hpp"

namespace gpuguard::reporting {
namespace {

// Throws an Error that says what is wrong.
void check_event(const Record& event, const Run& run) {
  const std::string& kind = event.text("event");
  if (kind.empty()) throw Error("it names no event");
  if (to_number(event.text("time")).value_or(0) <= 0) throw Error("it has no time");
  if (!is_one_of(kind, {"wait", "start", "grow", "end"})) return;
  if (event.text("test").empty() || event.integer("pid") == 0)
    throw Error("it names no test or no process");
  for (const char* key : {"ranks", "declared", "alone", "unknown", "status", "succeeded", "peak"})
    event.integer(key);
  for (const char* key : {"waited", "seconds"}) event.seconds(key);
  event.list("processes");
  const auto devices = event.list("devices");
  if (devices.size() != event.list("shares").size())
    throw Error("its GPUs and sizes do not pair up");
  for (const std::int64_t position : devices) {
    if (static_cast<size_t>(position) >= run.devices.size()) throw Error("it names an unknown GPU");
  }
}

std::vector<Record> checked_journal(const Run& run) {
  const std::string path = run.directory + "/journal";
  const auto text = read_file(path);
  if (!text) throw system_error("cannot read " + path);
  const Strings lines = split(*text, '\n');
  std::vector<Record> events;
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    events.push_back(parse_event(lines[i], path));
    try {
      check_event(events.back(), run);
    } catch (const Error& damage) {
      throw Error(path + ":" + std::to_string(i + 1) + ": this line is damaged: " + damage.what() +
                  ". Delete it, or run ctest again");
    }
  }
  return events;
}

void take_wait(const Record& event, const Run& run, Attempt& attempt) {
  attempt.wait_reason = event.text("reason");
  if (attempt.has_started) return;  // its claim is to grow
  // Until it starts, only the reason says which GPU it wants.
  for (size_t i = 0; i < run.devices.size(); ++i) {
    if (!contains(attempt.wait_reason, run.devices[i].label())) continue;
    attempt.devices = {static_cast<std::int64_t>(i)};
    attempt.shares = {0};
  }
}

void take_start(const Record& event, double time, Attempt& attempt) {
  attempt.has_started = true;
  attempt.start = time;
  attempt.waited = std::min(event.seconds("waited"), time);
  attempt.devices = event.list("devices");
  attempt.shares = event.list("shares");
  attempt.declared = event.integer("declared");
  attempt.ranks = static_cast<int>(std::clamp<std::int64_t>(event.integer("ranks"), 1, 1 << 16));
  attempt.alone = event.flag("alone");
  attempt.is_unknown = event.flag("unknown");
}

void take_growth(const Record& event, Attempt& attempt) {
  attempt.devices = event.list("devices");
  attempt.shares = event.list("shares");
  attempt.alone = event.flag("alone");
}

void take_end(const Record& event, double time, Attempt& attempt) {
  attempt.end = std::max(time, attempt.start);
  attempt.seconds = event.seconds("seconds");
  attempt.peak = event.integer("peak");
  attempt.contexts = static_cast<int>(event.list("processes").size());
  attempt.status = static_cast<int>(event.integer("status"));
  attempt.verdict = event.text("verdict");
  if (attempt.verdict.empty()) attempt.verdict = event.flag("succeeded") ? "passed" : "failed";
  attempt.cause = event.text("cause");
  attempt.explanation = event.text("explanation");
  attempt.output = event.text("output");
}

void close_attempt(Attempt& attempt, const History& history) {
  if (attempt.verdict.empty()) {
    const bool is_alive = history.is_live && is_running(attempt.pid);
    attempt.end = history.wall;
    if (attempt.has_started) {
      attempt.verdict = is_alive ? "running" : "killed";
    } else {
      attempt.verdict = is_alive ? "waiting" : "never started";
      attempt.cause = is_alive ? "" : "gpu-busy";
      if (is_alive) attempt.waited = history.wall - std::exchange(attempt.start, history.wall);
    }
  }
  if (!attempt.has_started) {
    attempt.end = attempt.start;
  } else if (!attempt.alone && attempt.peak == 0 &&
             attempt.shares == std::vector<Mib>(attempt.shares.size())) {
    attempt.devices.clear();
    attempt.shares.clear();
  }
}

bool is_in_progress(const Run& run) {
  return base_name(run.directory) == base_name(run_directory("", run.owner)) &&
         is_running(run.owner) && contains(process_name(run.owner), "ctest");
}

}  // namespace

std::optional<Mib> Attempt::share_on(size_t device) const {
  for (size_t i = 0; i < devices.size(); ++i) {
    if (static_cast<size_t>(devices[i]) == device) return shares[i];
  }
  return std::nullopt;
}

History read_history(const Run& run) {
  History history;
  history.run = run;
  history.is_live = is_in_progress(run);
  const std::vector<Record> events = checked_journal(run);
  if (events.empty()) throw Error(run.directory + "/journal has no event yet: run ctest again");
  history.began = events[0].seconds("time");
  for (const Record& event : events) history.began = std::min(history.began, event.seconds("time"));

  std::vector<Attempt>& attempts = history.attempts;
  const auto add = [&](const Record& event, double time) -> Attempt& {
    Attempt& attempt = attempts.emplace_back();
    attempt.test = event.text("test");
    attempt.pid = static_cast<int>(event.integer("pid"));
    attempt.start = time;
    return attempt;
  };
  std::map<std::pair<std::int64_t, std::string>, size_t> unended;
  for (const Record& event : events) {
    const std::string kind = event.text("event");
    const double time = event.seconds("time") - history.began;
    history.wall = std::max(history.wall, time);
    if (kind == "notice") history.notices.push_back(from_record<Notice>(event));
    if (kind == "notice" && starts_with(event.text("message"), skip_marker)) {
      Attempt& attempt = add(event, time);
      attempt.verdict = "skipped";
      attempt.cause = event.text("id");
    }
    if (!is_one_of(kind, {"wait", "start", "grow", "end"})) continue;
    const auto [entry, is_new] =
        unended.try_emplace({event.integer("pid"), event.text("test")}, attempts.size());
    Attempt& attempt = is_new ? add(event, time) : attempts[entry->second];
    if (kind == "wait") take_wait(event, run, attempt);
    if (kind == "start") take_start(event, time, attempt);
    if (kind == "grow") take_growth(event, attempt);
    if (kind != "end") continue;
    take_end(event, time, attempt);
    unended.erase(entry);
  }
  if (history.is_live) history.wall = std::max(history.wall, wall_seconds() - history.began);
  for (Attempt& attempt : attempts) close_attempt(attempt, history);
  std::stable_sort(attempts.begin(), attempts.end(),
                   [](const Attempt& a, const Attempt& b) { return a.start < b.start; });
  settle_ends(history);
  return history;
}

}  // namespace gpuguard::reporting
