// Makes MPI launchers that run at the same time good neighbours.
#pragma once

#include "core/text.hpp"
#include "run/run.hpp"

namespace gpuguard {

// Turns off binding, since every mpiexec would start from core 0, and gives Open MPI a temporary
// directory of its own. Whatever the user has set, by flag, variable or parameter file, stays.
void prepare_mpi_launcher(const Strings& command, const Run& run);

// Puts `gpuguard rank` between mpiexec and the program, where that place is clear.
Strings with_ranks_dealt(Strings command, const Run& run);

// `gpuguard rank <command>`: narrows CUDA_VISIBLE_DEVICES to this rank's device, and runs it.
[[noreturn]] void run_rank(const Strings& command);

}  // namespace gpuguard
