#include "exec/summary.hpp"

#include <algorithm>
#include <map>

#include "util/text.hpp"

namespace gpuguard {
namespace {

constexpr size_t names_shown = 3;
constexpr size_t lines_shown = 10;

std::string name_some(Strings tests) {
  std::sort(tests.begin(), tests.end());
  tests.erase(std::unique(tests.begin(), tests.end()), tests.end());
  if (tests.size() <= names_shown) return join(tests, ", ");
  const size_t more = tests.size() - names_shown;
  tests.resize(names_shown);
  return join(tests, ", ") + " and " + std::to_string(more) + " more";
}

}  // namespace

Record notice(const std::string& id, const std::string& test, const std::string& message) {
  return Record().set("event", "notice").set("id", id).set("test", test).set("message", message);
}

std::string summarize(const std::vector<Record>& journal, const Settings& settings) {
  std::map<std::string, std::map<std::string, Strings>> notices;
  // A launcher that CTest's time limit killed while it waited could not say so itself.
  std::map<std::int64_t, const Record*> waiting;
  for (const Record& event : journal) {
    if (event.text("event") == "wait") waiting[event.integer("pid")] = &event;
    if (event.text("event") == "start") waiting.erase(event.integer("pid"));
  }
  for (const auto& [pid, event] : waiting) {
    if (settings.ignores("gpu-busy")) break;
    notices["gpu-busy"]["never started: " + event->text("reason")].push_back(event->text("test"));
  }
  for (const Record& event : journal) {
    if (event.text("event") != "notice" || settings.ignores(event.text("id"))) continue;
    notices[event.text("id")][event.text("message")].push_back(event.text("test"));
  }
  std::string text;
  for (const auto& [id, messages] : notices) {
    size_t shown = 0;
    for (const auto& [message, tests] : messages) {
      if (shown++ == lines_shown) {
        text += "gpuguard: " + id + ": and " + std::to_string(messages.size() - lines_shown) +
                " more like these\n";
        break;
      }
      const std::string names = name_some(tests);
      text += "gpuguard: " + id + ": " + (names.empty() ? "" : names + ": ") + message + "\n";
    }
  }
  return text;
}

}  // namespace gpuguard
