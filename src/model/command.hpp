// Reading a test's command the way CTest and MPI launchers do.
#pragma once

#include <optional>
#include <string>

#include "util/text.hpp"

namespace gpuguard {

// CTest's lookup: as given and in the configuration's subdirectory, both relative to `directory`,
// and then, for a bare name, in `search_path`.
std::optional<std::string> find_executable(const std::string& name, const std::string& directory,
                                           const std::string& configuration,
                                           const std::string& search_path);

// The number of ranks that a command starts through mpiexec, mpirun, srun, jsrun, flux or the
// like, also behind `env` or in a shell string. Nothing if it has no launcher or states no count.
std::optional<int> launched_ranks(const Strings& command);

bool is_mpi_launcher(const Strings& command);
// Whether the command may start ranks on other hosts.
bool may_leave_host(const Strings& command);

// The mpiexec or mpirun in a command, also behind `env` or in a shell string.
std::optional<std::string> mpiexec_in(const Strings& command);
// Whether the test runs under a CUDA debugger, sanitizer or profiler.
bool uses_cuda_tool(const Strings& command);

// Where in the command the one program that mpiexec starts is named. Nothing if that is in doubt:
// after an option that is not known, with several programs, or inside a shell string.
std::optional<size_t> launched_program(const Strings& command);

}  // namespace gpuguard
