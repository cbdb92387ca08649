#pragma once

#include <string>
#include <vector>

#include "model/settings.hpp"

namespace gpuguard {

// A finding at test time, for the summary after the run: nobody sees the output of a passed test.
struct Notice {
  std::string id;
  std::string test;  // empty if it is about the whole run
  std::string message;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("id", id);
    visit("test", test);
    visit("message", message);
  }
};

using Notices = std::vector<Notice>;

// The message about a test that was skipped starts with this.
constexpr const char* skip_marker = "skipped: ";

// A line for each notice that is not ignored, with tests that share one named together.
std::string summarize(const Notices& notices, const Settings& settings);

}  // namespace gpuguard
