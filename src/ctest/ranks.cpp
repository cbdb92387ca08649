#include "ctest/ranks.hpp"

#include <algorithm>

#include "gpu/elf.hpp"
#include "util/error.hpp"

namespace gpuguard {
namespace {

bool imports_one_of(const Elf& program, const Strings& symbols) {
  return std::any_of(symbols.begin(), symbols.end(),
                     [&](const std::string& symbol) { return program.imports(symbol); });
}

bool links_mpi(const Elf& program) {
  const Strings libraries = program.needed_libraries();
  return imports_one_of(program, {"MPI_Init", "MPI_Init_thread"}) ||
         std::any_of(libraries.begin(), libraries.end(), [](const std::string& library) {
           return starts_with(library, "libmpi.") || starts_with(library, "libmpi_") ||
                  starts_with(library, "libmpich") || starts_with(library, "libmpifort");
         });
}

// Running other programs is no sign by itself: GoogleTest does that for its death tests.
bool may_start_own_ranks(const Elf& program, const Strings& command) {
  if (imports_one_of(program, {"MPI_Comm_spawn", "MPI_Comm_spawn_multiple", "mpi_comm_spawn_",
                               "mpi_comm_spawn_f08_"}))
    return true;
  if (!imports_one_of(program, {"system", "popen", "execl", "execlp", "execv", "execve", "execvp",
                                "posix_spawn", "posix_spawnp"}))
    return false;
  std::vector<std::string_view> texts = program.sections(".rodata");
  texts.insert(texts.end(), command.begin() + 1, command.end());
  return std::any_of(texts.begin(), texts.end(), [](std::string_view text) {
    return contains(text, "mpiexec") || contains(text, "mpirun") || contains(text, "srun") ||
           contains(text, "MPIEXEC");
  });
}

}  // namespace

void check_ranks_are_launched(const Test& test, Notices& notices) {
  if (test.needs.ranks < 2 || test.command.uses_mpi() || test.command.srun) return;
  const MappedFile file(test.program);
  if (!Elf::is_elf(file.bytes())) return;
  try {
    const Elf program(file.bytes());
    if (!links_mpi(program) || may_start_own_ranks(program, test.command.words)) return;
  } catch (const Error&) {
    return;  // CTest will say if it cannot be run.
  }
  notices.push_back({"mpi-launcher-missing", test.name,
                     "declared with RANKS " + std::to_string(test.needs.ranks) +
                         ", but the command has no MPI launcher, so the program runs as one rank. "
                         "Put ${MPIEXEC_EXECUTABLE} in the command, or use gpuguard_add_test"});
}

}  // namespace gpuguard
