// What each process of a test is doing.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/hang/stack.hpp"
#include "util/text.hpp"

namespace gpuguard {

struct Activity {
  std::string node;  // empty on the launcher's host
  int pid = 0;
  std::string name;
  std::optional<std::int64_t> rank;
  bool is_launcher = false;  // mpiexec or one of its daemons
  bool is_parent = false;
  std::string state;          // the kernel's words: "running", "sleeping", "disk sleep", "stopped"
  std::string kernel_wait;    // the kernel function in which it sleeps
  std::string cpus;           // that it may run on
  double cpu = 0;             // cores' worth that it used while it was watched
  double queued = 0;          // the share of its running time that it has waited for a core
  bool is_computing = false;  // it uses a core, and not to wait in one MPI or CUDA call
  std::vector<Frame> stack;
  Strings debugger_stack;

  // The MPI or CUDA call that the stack is in, as the program names it; empty if there is none.
  std::string blocking_call() const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("node", node);
    visit("pid", pid);
    visit("name", name);
    visit("rank", rank);
    visit("is_launcher", is_launcher);
    visit("is_parent", is_parent);
    visit("state", state);
    visit("kernel_wait", kernel_wait);
    visit("cpus", cpus);
    visit("cpu", cpu);
    visit("queued", queued);
    visit("is_computing", is_computing);
    visit("stack", stack);
    visit("debugger_stack", debugger_stack);
  }
};

std::vector<int> threads_of(int pid);

// A test's processes are the descendants of `ancestor`, other than this one.
std::vector<int> test_processes(int ancestor);
// The bytes that these have written so far.
std::int64_t bytes_written(const std::vector<int>& pids);

// Watches a test's processes for `seconds`, which `pause` lets pass in steps. Only those that are
// running have their stacks read.
std::vector<Activity> survey_processes(int ancestor, double seconds,
                                       const std::function<void(double)>& pause);

void sort_by_rank(std::vector<Activity>& processes);

// Whether these processes have an MPI launcher, and it has no rank.
bool lacks_ranks(const std::vector<Activity>& processes);

}  // namespace gpuguard
