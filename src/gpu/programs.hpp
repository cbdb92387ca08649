// Looks into the programs that a test runs: whether they may use a GPU, and whether they changed.
#pragma once

#include <map>
#include <set>
#include <string>

#include "ctest/test_list.hpp"

namespace gpuguard {

class Programs {
 public:
  Programs(std::string configuration, std::string search_path, const std::string& build_directory,
           bool project_uses_cuda);

  // Sets the test's `program` and `fingerprint`, and `needs.gpu` if nobody declared its needs.
  void examine(Test& test);

 private:
  struct File {
    bool is_elf = false;
    bool has_cuda = false;     // it, or a library that it loads
    bool runs_others = false;  // it starts programs or loads plug-ins that we cannot see
    std::set<std::shared_ptr<const GpuCode>> code;
    std::string stamp;  // changes when it or one of those libraries is rebuilt
  };

  const File& file(const std::string& path, const Strings& library_path);
  bool may_use_gpu(const Test& test, const Strings& programs, const Strings& library_path);

  std::string configuration_;
  std::string search_path_;
  std::string build_directory_;
  bool project_uses_cuda_;
  std::map<std::string, File> files_;
  std::map<std::pair<std::string, std::string>, std::string> located_;  // by name and directory
};

}  // namespace gpuguard
