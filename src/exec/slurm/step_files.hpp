// The directory through which a launcher, its srun's ranks and their nodes' keepers talk.
// It is in the build tree, which the nodes need anyway for the test's program.
#pragma once

#include <functional>
#include <string>

#include "util/fields.hpp"
#include "util/system.hpp"

namespace gpuguard {

// Such as "rank-0-3".
std::string step_file(const char* kind, int node, std::optional<int> number = std::nullopt);

class StepFiles {
 public:
  explicit StepFiles(std::string directory) : directory_(std::move(directory)) {}

  const std::string& directory() const { return directory_; }
  // In order of writing: "job" by the launcher; "rank-<node>-<n>" by each rank, with its pid and
  // its devices; "held-<node>" by each keeper in turn; then "answer", which
  // starts the ranks or has a refusal. Throughout, keepers write "report-<node>" and the launcher
  // "orders", whose inquiries are answered in "seen-<node>-<inquiry>".
  std::string path(const std::string& name) const { return directory_ + "/" + name; }
  bool has(const std::string& name) const;
  // Gives up after `seconds`, or once `is_wanted` says so.
  bool await(const std::string& name, double seconds, const std::function<bool()>& is_wanted) const;
  // The first answer stands. An empty `id` starts the ranks.
  void answer(const std::string& id, const std::string& reason) const;
  Record read(const std::string& name) const;
  // Leaves `value` as it is if the file cannot be read.
  template <class Value>
  bool try_to_read(const std::string& name, Value& value) const {
    const std::string text = read_file(path(name)).value_or("");
    if (!text.empty()) value = from_record<Value>(Record::parse(text));
    return !text.empty();
  }
  void write(const std::string& name, const Record& record) const {
    replace_file(path(name), record.str());
  }
  // Writes it if it differs from `last`, and if the directory is still there.
  void update(const std::string& name, const Record& record, std::string& last) const;

 private:
  std::string directory_;
};

// Where a task stands in its step, by srun's variables. Without those, it is a step of its own.
struct TaskPlace {
  TaskPlace();

  int nodes = 1;
  int node = 0;
  int tasks = 1;  // on this node
  int task = 0;
};

}  // namespace gpuguard
