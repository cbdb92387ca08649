#include "gpu/programs.hpp"

#include <algorithm>

#include "gpu/elf.hpp"
#include "model/command.hpp"
#include "util/error.hpp"
#include "util/executables.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

bool has_prefix(const std::string& name, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](auto prefix) { return starts_with(name, prefix); });
}

bool is_gpu_library(const std::string& name) {
  return has_prefix(name,
                    {"libcuda.", "libcudart", "libcublas", "libcufft", "libcurand", "libcusolver",
                     "libcusparse", "libcudnn", "libcutensor", "libnccl", "libnvrtc", "libnvshmem",
                     "libOpenCL", "libacccuda", "libaccdevice", "libomptarget"});
}

// These can reach the driver, but do not make a program a GPU program.
bool is_plumbing(const std::string& name) {
  return has_prefix(
      name, {"libc.", "libm.", "libstdc++", "libgcc_s", "ld-", "libgomp", "libmpi", "libopen-",
             "libucp", "libucs", "libuct", "libhwloc", "libfabric", "libpmix"});
}

std::string find_library(const std::string& name, const Strings& directories) {
  if (contains(name, "/")) return name;
  for (const std::string& directory : directories) {
    if (is_file(directory + "/" + name)) return directory + "/" + name;
  }
  for (const char* directory : {"/usr/local/lib/", "/usr/lib64/", "/usr/lib/x86_64-linux-gnu/",
                                "/usr/lib/aarch64-linux-gnu/", "/usr/lib/"}) {
    if (is_file(directory + name)) return directory + name;
  }
  return "";
}

bool mentions(const Elf& elf, std::string_view word) {
  const auto sections = elf.sections(".rodata");
  return std::any_of(sections.begin(), sections.end(), [&](std::string_view text) {
    return memmem(text.data(), text.size(), word.data(), word.size()) != nullptr;
  });
}

bool starts_programs(const Elf& elf) {
  for (const char* call : {"system", "popen", "posix_spawn", "posix_spawnp", "execl", "execle",
                           "execlp", "execvp", "execvpe"}) {
    if (elf.imports(call)) return true;
  }
  // GoogleTest uses these two only to start the same program again.
  return (elf.imports("execv") || elf.imports("execve")) &&
         !mentions(elf, "internal_run_death_test");
}

// Data files are left out: a test may write the one that it names.
bool is_program(const std::string& path) {
  if (!is_file(path)) return false;
  const std::string name = base_name(path);
  return access(path.c_str(), X_OK) == 0 ||
         is_one_of(name.substr(name.rfind('.') + 1), {"py", "sh", "cmake", "pl", "jl"});
}

// Programs that only start the one named after them.
bool is_wrapper(const Strings& command) {
  const std::string name = base_name(command[0]);
  if (name == "cmake")
    return command.size() > 2 && command[1] == "-E" &&
           is_one_of(command[2], {"env", "chdir", "time"});
  return is_mpi_launcher(command) || is_one_of(name, {"env", "timeout", "time", "nice", "stdbuf",
                                                      "taskset", "numactl", "setarch", "valgrind"});
}

bool is_file_utility(const Strings& command) {
  const std::string name = base_name(command[0]);
  if (name == "cmake") return command.size() > 1 && is_one_of(command[1], {"-E", "--install"});
  return is_one_of(name, {"true", "false", "echo", "cat", "cmp", "diff", "numdiff", "h5diff",
                          "grep", "test", "sleep", "cp", "mv", "rm", "mkdir", "touch", "ls"});
}

}  // namespace

Programs::Programs(std::string configuration, std::string search_path,
                   const std::string& build_directory, bool project_uses_cuda)
    : configuration_(std::move(configuration)),
      search_path_(std::move(search_path)),
      build_directory_(real_path(build_directory) + "/"),
      project_uses_cuda_(project_uses_cuda) {}

const Programs::File& Programs::file(const std::string& path, const Strings& library_path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  File& result = entry->second;
  if (!is_new) return result;
  result.stamp = file_stamp(path);

  const MappedFile mapped(path);
  if (!Elf::is_elf(mapped.bytes())) return result;
  try {
    const Elf elf(mapped.bytes());
    result.is_elf = true;
    const bool is_relocatable = !elf.sections("__nv_relfatbin").empty();
    result.has_cuda = is_relocatable || !elf.sections(".nv_fatbin").empty();
    if (result.has_cuda)
      result.code.insert(std::make_shared<GpuCode>(GpuCode{path, read_containers(mapped.bytes())}));
    // The device runtime's kernels are named after its source file, and linked only if it is
    // called.
    result.nests_kernels = is_relocatable && mentions(elf, "_cuda_device_runtime_cu_");
    // A static CUDA runtime opens the driver by this name.
    result.has_cuda = result.has_cuda || mentions(elf, "libcuda.so");
    const std::string real = real_path(path);
    if (starts_with(real, build_directory_)) {
      result.runs_others = starts_programs(elf) || (project_uses_cuda_ && elf.imports("dlopen"));
    }

    Strings directories = library_path;
    for (const std::string& directory : elf.library_path()) {
      const size_t origin = starts_with(directory, "$ORIGIN")     ? 7
                            : starts_with(directory, "${ORIGIN}") ? 9
                                                                  : 0;
      directories.push_back((origin > 0 ? real.substr(0, real.rfind('/')) : "") +
                            directory.substr(origin));
    }
    for (const std::string& name : elf.needed_libraries()) {
      result.has_cuda |= is_gpu_library(name);
      if (is_gpu_library(name) || is_plumbing(name)) continue;
      const std::string found = find_library(name, directories);
      const File& library = file(found, directories);
      // Another project's library may hold kernels that this test never calls.
      if (starts_with(real_path(found), build_directory_))
        result.code.insert(library.code.begin(), library.code.end());
      result.has_cuda |= library.has_cuda;
      result.runs_others |= library.runs_others;
      result.stamp = hash_text(result.stamp + library.stamp);
    }
  } catch (const Error&) {
    result.is_elf = false;  // what cannot be read may do anything, like a script
  }
  return result;
}

bool Programs::may_use_gpu(const Strings& command, const Strings& programs,
                           const Strings& library_path) {
  // A program that is missing now may be built by a fixture.
  if (programs[0].empty()) return true;
  const bool wraps = is_wrapper(command);
  if (!wraps && is_file_utility(command)) return false;
  bool saw_one = false;
  for (size_t i = wraps ? 1 : 0; i < programs.size(); ++i) {
    if (is_wrapper({programs[i]})) continue;
    const File& program = file(programs[i], library_path);
    // What is installed outside the build may be an interpreter or a driver of other programs.
    const bool is_own = starts_with(real_path(programs[i]), build_directory_);
    if (!program.is_elf || program.has_cuda || program.runs_others ||
        !(is_own || is_file_utility({programs[i]})))
      return true;
    saw_one = true;
  }
  return !saw_one;
}

const std::string& Programs::locate(const std::string& name, const std::string& directory) {
  const auto [known, is_new] = located_.try_emplace({name, directory});
  if (is_new)
    known->second = find_executable(name, directory, configuration_, search_path_).value_or("");
  return known->second;
}

Examination Programs::examine(const Strings& command, const std::string& directory,
                              const Strings& library_path) {
  Strings programs = {locate(command[0], directory)};
  for (size_t i = 1; i < command.size(); ++i) {
    // Paths also hide in -DPROGRAM=..., in lists and in shell strings.
    Strings candidates = words(command[i], " =;'\"");
    if (candidates.size() > 1) candidates.push_back(command[i]);
    for (const std::string& word : candidates) {
      const std::string path = word[0] == '/' ? word : directory + "/" + word;
      if (word[0] == '-') continue;
      if (is_program(path)) {
        programs.push_back(path);
      } else if (is_wrapper(command) && !contains(word, "/") && !locate(word, directory).empty()) {
        programs.push_back(locate(word, directory));
      }
    }
  }

  Examination examination;
  examination.may_use_gpu = may_use_gpu(command, programs, library_path);
  for (const std::string& program : programs) {
    const File& examined = file(program, library_path);
    examination.links_gpu |= examination.may_use_gpu && examined.has_cuda && !is_wrapper({program});
    examination.nests_kernels |= examined.nests_kernels;
    examination.stamps.push_back(examined.stamp);
    examination.code.insert(examination.code.end(), examined.code.begin(), examined.code.end());
  }
  return examination;
}

}  // namespace gpuguard
