// The tests as CTest loaded them, which cmake/Modules/detail/ctest/runtime.cmake writes down.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "admit/measurements.hpp"
#include "gpu/fatbin.hpp"
#include "model/budget_file.hpp"
#include "model/size.hpp"
#include "util/record.hpp"
#include "util/text.hpp"

namespace gpuguard {

struct Needs {
  bool declared = false;  // otherwise the test is guarded by injection, and the rest is a guess
  bool gpu = true;
  int ranks = 1;
  int gpus = 1;
  std::optional<Size> memory;  // of one rank on each of its devices
  bool exclusive = false;
  bool mps = true;
  Strings capabilities;
};

struct GpuCode {
  std::string file;
  std::vector<Container> containers;
};

struct Test {
  std::string name;
  std::string directory;
  std::string scope;          // the key in its launcher's command
  bool shares_scope = false;  // with the other tests of one discover_tests call
  Strings command;
  Needs needs;
  // CTest applies properties by name, so tests of one name in several directories share them.
  bool name_is_shared = false;
  std::map<std::string, Strings> properties;  // every value that was set, in order

  // Filled in by learn_about_tests.
  std::string program;  // where CTest would find it; empty if it is missing
  std::string fingerprint;
  std::vector<std::shared_ptr<const GpuCode>> code;  // of its programs and their own libraries
  std::optional<Budget> budget;
  std::map<std::string, Measurement> measurements;  // by kind of GPU

  // Filled in by plan_steps, for a test that srun starts.
  std::string step;  // a StepRequest
  bool reserves_on_nodes = false;
  bool runs_serially = false;  // it uses a GPU, and nothing can be reserved for it

  bool has(const std::string& key) const { return properties.count(key) > 0; }
  std::string property(const std::string& key) const;
  std::string working_directory() const;
  // The test's own setting of an environment variable, by a property or in its command.
  std::optional<std::string> own_environment(const std::string& variable) const;
};

struct TestList {
  Record settings;  // the GPUGUARD_* variables at configure time
  Record build;     // source, configuration, spec, images, ptx
  std::vector<Test> tests;
  bool foreign_resources = false;  // some test, guarded or not, has resource groups of its own
};

// Fields end with 0x1f and entries with 0x1e. The first field tells the kind of entry.
TestList parse_test_list(const std::string& text);

}  // namespace gpuguard
