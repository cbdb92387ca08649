// A run that has no build tree.
#pragma once

#include "exec/run.hpp"
#include "util/system.hpp"

namespace gpuguard {

// Its directory is in scratch space for as long as this lives, and its measurements are in the
// user's cache.
class ScratchRun {
 public:
  // Also removes the directories of such runs that were killed. Throws an Error if it has none.
  explicit ScratchRun(const Settings& settings);
  ScratchRun(const ScratchRun&) = delete;
  ScratchRun& operator=(const ScratchRun&) = delete;
  ~ScratchRun();

  // Gives the run these devices, with the counter and MPS as far as they can be had.
  void use(const Inventory& inventory, Notices& notices);
  const Run& run() const { return run_; }

 private:
  Run run_;
  Descriptor lock_;
};

}  // namespace gpuguard
