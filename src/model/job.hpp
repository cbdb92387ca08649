// One command's terms under the guard: what it needs, where it may run, and for how long.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/needs.hpp"
#include "model/serial_span.hpp"

namespace gpuguard {

// A device, as its place in the run's list.
using Position = size_t;
using Positions = std::vector<Position>;

struct Placement {
  enum class Binding {
    none,    // it chooses devices itself
    rotate,  // it sees all of `visible`, with the one that it is given first
    narrow,  // it sees only those that it is given
  };

  Binding binding = Binding::none;
  Positions visible;  // in the order that it would see unguarded; empty if it has no GPU
  // For each device that it starts on, those that would do, all alike and the best first.
  std::vector<Positions> choices;
  Position home = 0;           // which comes first when it runs alone
  bool has_own_order = false;  // it sets CUDA_DEVICE_ORDER

  template <class Visit>
  void fields(Visit&& visit) {
    visit("binding", binding);
    visit("visible", visible);
    visit("choices", choices);
    visit("home", home);
    visit("order", has_own_order);
  }
};

struct Limits {
  double seconds = 0;  // that it may run, waits left out; 0 if the guard is not to end it
  int signal = 0;      // that it then gets, `grace` seconds before it is killed
  double grace = 0;
  double wait = 0;  // seconds that it may wait for other runs and programs
  // Someone else holds the clock and may kill it at any time, so a wait costs it time.
  bool is_clock_foreign = false;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("seconds", seconds);
    visit("signal", signal);
    visit("grace", grace);
    visit("wait", wait);
    visit("foreign", is_clock_foreign);
  }
};

// What a test that srun starts asks of Slurm.
struct StepRequest {
  bool claims_on_nodes = false;
  int gpus_per_node = 0;      // 0 if that is the user's business, or none of Slurm's
  std::string sharing;        // the variable that lets the step run beside others, if one is needed
  bool hides_memory = false;  // the job's --mem is not to become the step's
  bool may_rotate = false;    // a node may put any of the ranks' devices first

  template <class Visit>
  void fields(Visit&& visit) {
    visit("claims", claims_on_nodes);
    visit("each", gpus_per_node);
    visit("sharing", sharing);
    visit("hides", hides_memory);
    visit("rotate", may_rotate);
  }
};

// Why a command does not start.
struct Refusal {
  std::string id;  // of a finding
  std::string reason;

  template <class Visit>
  void fields(Visit&& visit) {
    visit("id", id);
    visit("reason", reason);
  }
};

struct Job {
  enum class Output {
    direct,  // it writes to the launcher's own descriptors
    live,    // each line is passed on at once, unless it could outlast a void attempt
    held,    // all of it is held back until the attempt is known to stand
  };

  std::string name;
  std::string scope;  // this and the next two are as in a Measurement
  std::string variant;
  std::string fingerprint;
  Needs needs;
  Placement placement;
  Limits limits;
  SerialSpan span;
  std::optional<StepRequest> step;
  Output output = Output::direct;

  bool may_rerun = false;
  bool is_gpu_test = false;     // it has a size or GPU code, so a machine with no GPU is a cause
  bool nests_kernels = false;   // it is linked for dynamic parallelism, which MPS refuses
  bool leaves_servers = false;  // what it leaves running is meant to stay
  bool is_interactive = false;  // it may outlive an interrupt, as a debugger does

  // Otherwise, whatever is still running when it fails is a stray.
  bool may_leave_processes() const { return leaves_servers || is_interactive; }

  template <class Visit>
  void fields(Visit&& visit) {
    visit("name", name);
    visit("scope", scope);
    visit("variant", variant);
    visit("print", fingerprint);
    visit("needs", needs);
    visit("at", placement);
    visit("limit", limits);
    visit("step", step);
    visit("rerun", may_rerun);
    visit("gpu", is_gpu_test);
    visit("nests", nests_kernels);
    visit("output", output);
    visit("servers", leaves_servers);
    visit("span", span);
    visit("interactive", is_interactive);
  }
};

}  // namespace gpuguard
