// Looks into the programs that a command runs: whether they may use a GPU, and whether they
// changed.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "gpu/fatbin.hpp"
#include "util/text.hpp"

namespace gpuguard {

struct Examination {
  bool links_gpu = false;      // one of its programs has GPU code, or loads a library that does
  bool may_use_gpu = false;    // that, or it runs what cannot be seen into
  bool nests_kernels = false;  // one of its programs is linked for dynamic parallelism
  Strings stamps;              // change when a program or one of its libraries is rebuilt
  std::vector<std::shared_ptr<const GpuCode>> code;  // of its programs and their own libraries
};

class Programs {
 public:
  Programs(std::string configuration, std::string search_path, const std::string& build_directory,
           bool project_uses_cuda);

  // Where a command's first word leads from `directory`; empty if it is missing.
  const std::string& locate(const std::string& name, const std::string& directory);
  Examination examine(const Strings& command, const std::string& directory,
                      const Strings& library_path);

 private:
  struct File {
    bool is_elf = false;
    bool has_cuda = false;     // it, or a library that it loads
    bool runs_others = false;  // it starts programs or loads plug-ins that we cannot see
    bool nests_kernels = false;
    std::set<std::shared_ptr<const GpuCode>> code;
    std::string stamp;
  };

  const File& file(const std::string& path, const Strings& library_path);
  bool may_use_gpu(const Strings& command, const Strings& programs, const Strings& library_path);

  std::string configuration_;
  std::string search_path_;
  std::string build_directory_;
  bool project_uses_cuda_;
  std::map<std::string, File> files_;
  std::map<std::pair<std::string, std::string>, std::string> located_;  // by name and directory
};

}  // namespace gpuguard
