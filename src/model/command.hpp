// A test's command, read the way MPI launchers do.
#pragma once

#include <optional>
#include <string>

#include "model/srun.hpp"
#include "util/text.hpp"

namespace gpuguard {

// Launchers are also found behind `env` and in a shell string.
struct Command {
  Command() = default;
  explicit Command(Strings all);

  Strings words;
  // That mpiexec, mpirun, srun, jsrun, flux or the like starts, if it states a count.
  std::optional<int> ranks;
  std::optional<std::string> mpiexec;
  // Where the one program that mpiexec starts is named. Nothing if that is in doubt: after an
  // option that is not known, with several programs, or inside a shell string.
  std::optional<size_t> mpi_program;
  std::optional<Srun> srun;
  bool may_leave_host = false;  // its ranks may start on other hosts
  bool uses_cuda_tool = false;  // it runs under a CUDA debugger, sanitizer or profiler

  bool uses_mpi() const { return ranks || mpiexec; }
};

// Whether the first word is a launcher.
bool is_mpi_launcher(const Strings& command);

}  // namespace gpuguard
