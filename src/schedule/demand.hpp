// How much of a device a test needs, from its declaration, its budget and its measurement.
#pragma once

#include "ctest/test_list.hpp"
#include "model/device.hpp"

namespace gpuguard {

struct Demand {
  Mib share = 0;     // what is reserved, contexts included
  Mib least = 0;     // what must be free if nothing else runs: the share without margin or guess
  Mib declared = 0;  // what it said that it takes; 0 if it did not
  Mib known = 0;     // its peak in earlier runs
  bool alone = false;
  bool too_small = false;    // by its own declaration, it can never fit
  bool is_measured = false;  // a complete measurement exists
  bool is_unknown = false;   // it runs alone to be measured
  bool is_guess = false;     // nothing at all is known of it
};

// Ranks are dealt evenly over a test's devices; with fewer ranks than devices, each uses all.
int ranks_on(const Needs& needs, int nth);

Demand demand_on(const Test& test, int nth, const Device& device, Mib context);

// An undeclared test that is said to need every GPU, or has not passed with only one.
bool needs_all_gpus(const Test& test);

// An undeclared test that was seen, or is said, to use none of this kind of GPU.
bool is_known_to_need_no_gpu(const Test& test, const Device& device);

}  // namespace gpuguard
