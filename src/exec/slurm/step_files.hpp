// The directory through which a launcher, its srun's ranks and their nodes' keepers agree on a
// start. It is in the build tree, which the nodes need anyway for the test's program.
#pragma once

#include <functional>
#include <string>

#include "util/record.hpp"

namespace gpuguard {

class StepFiles {
 public:
  explicit StepFiles(std::string directory) : directory_(std::move(directory)) {}

  const std::string& directory() const { return directory_; }
  // In order of writing: "job" by the launcher; "rank-<node>-<n>" by each rank, with its pid and
  // its devices; "held-<node>" by each keeper in turn; then "answer", which
  // starts the ranks or has a refusal; and "peak-<node>" as the ranks run.
  std::string path(const std::string& name) const { return directory_ + "/" + name; }
  bool has(const std::string& name) const;
  // Gives up after `seconds`, or once `is_wanted` says so.
  bool await(const std::string& name, double seconds, const std::function<bool()>& is_wanted) const;
  // The first answer stands. An empty `id` starts the ranks.
  void answer(const std::string& id, const std::string& reason) const;
  Record read(const std::string& name) const;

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
