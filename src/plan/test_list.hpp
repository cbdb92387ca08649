// The tests as CTest loaded them, which cmake/Modules/detail/ctest/runtime.cmake writes down.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/record.hpp"
#include "core/size.hpp"
#include "core/text.hpp"

namespace gpuguard {

struct Needs {
  bool gpu = true;
  int ranks = 1;
  int gpus = 1;
  std::optional<Size> memory;  // of one rank on each of its devices
  bool exclusive = false;
};

struct Test {
  std::string name;
  std::string directory;
  Strings command;
  Needs needs;
  // CTest applies properties by name, so tests of one name in several directories are one here.
  bool name_is_shared = false;
  std::map<std::string, Strings> properties;  // every value that was set, in order

  bool has(const std::string& key) const { return properties.count(key) > 0; }
  std::string property(const std::string& key) const;
  std::string working_directory() const;
  // The test's own setting of an environment variable, by ENVIRONMENT or its _MODIFICATION.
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
