// One ctest run's directory, <build>/gpuguard/runs/<host>-<ctest's pid>. The planner fills it,
// and every launcher reads it and adds to its journal.
#pragma once

#include <string>
#include <vector>

#include "model/device.hpp"
#include "model/settings.hpp"
#include "util/record.hpp"
#include "util/text.hpp"

namespace gpuguard {

enum class Mps { none, possible, own, site };

struct Run {
  std::string directory;
  int ctest = 0;   // its pid
  int jobs = 0;    // ctest -j
  int driver = 0;  // the CUDA version that it supports; 0 if unknown
  std::string source_directory;
  std::string build_directory;
  std::string driver_path;    // the real libcuda.so.1, if allocations are counted
  std::string configuration;  // ctest -C
  std::string search_path;    // ctest's PATH, in which it would look for a test
  std::string scratch;        // a private directory with a short path, if tests start mpiexec
  Mps mps = Mps::none;
  std::string mps_control;  // the path of nvidia-cuda-mps-control
  Strings workarounds;      // NAME=value, for tests that do not set NAME
  Settings settings;
  std::vector<Device> devices;
  bool own_spec = false;  // the CTEST_RESOURCE_GROUP_* variables are ours, not the project's

  void save() const;
  static Run load(const std::string& directory);

  void remove_scratch() const;

  // Appends to the journal. A failure is passed over: it must not fail a test.
  void note(Record event) const;
};

std::vector<Record> read_journal(const std::string& directory);

// The last run in a build directory that started a test. Throws an Error if there is none.
Run latest_run(const std::string& build);

// The directory for the run of the ctest process `pid`, whether or not it exists.
std::string run_directory(const std::string& runs, int pid);
// Makes that directory afresh, and removes those of this host's ended runs but the newest few.
std::string begin_run(const std::string& runs, int pid);

}  // namespace gpuguard
