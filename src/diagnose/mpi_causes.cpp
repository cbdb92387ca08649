// Launchers that start nothing, and MPI libraries that fail a correct program.
#include <algorithm>
#include <csignal>

#include "diagnose/causes.hpp"

namespace gpuguard {
namespace {

struct LaunchRefusal {
  Clue clue;
  const char* cause;
  const char* fix;
};

constexpr LaunchRefusal launch_refusals[] = {
    {Clue::root_refused, "Open MPI refused to start the ranks as root.",
     "Run as another user, or set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1."},
    {Clue::no_executable, "the MPI launcher could not find or run the test's program.",
     "Build the program, and check that its path exists on every node."},
    {Clue::session_directory, "Open MPI could not make its session directory, so no rank started.",
     "Give each test a short, writable TMPDIR of its own; launchers that start together race for "
     "a shared one."},
    {Clue::step_refused, "Slurm refused the job step, so no rank started.",
     "Run inside an allocation that has the tasks, memory and GPUs that the step asks for."},
    {Clue::no_pmi, "this Open MPI cannot be started directly by the batch system's launcher.",
     "Use the library's own mpiexec (-DMPIEXEC_EXECUTABLE=<path>), or srun --mpi=pmix."},
    {Clue::bad_launcher_flag, "the MPI launcher rejected an option, so no rank started.",
     "Take the option out of MPIEXEC_PREFLAGS or MPIEXEC_FLAGS; it may belong to another MPI."},
};

bool has_frame(const Strings& stack, std::string_view part) {
  return std::any_of(stack.begin(), stack.end(),
                     [&](const std::string& frame) { return contains(frame, part); });
}

// A rank that only waits for the others in MPI_Finalize naps too, but through usleep.
bool sleeps_in_finalize(const Failure& failure) {
  const auto& stacks = failure.around.stacks;
  const auto is_finalizing = [](const Strings& stack) { return has_frame(stack, "MPI_Finalize"); };
  const bool is_suspected = failure.finding("openmpi-cuda-finalize-sleep") &&
                            std::all_of(stacks.begin(), stacks.end(), is_finalizing);
  return std::any_of(stacks.begin(), stacks.end(), [&](const Strings& stack) {
    return has_frame(stack, "sleep") && !has_frame(stack, "usleep") &&
           (is_suspected || has_frame(stack, "cuda_closememhandle"));
  });
}

}  // namespace

Suspicion suspect_launcher(const Failure& failure) {
  if (auto found = failure.if_printed(
          Clue::too_few_slots, "mpi-too-few-slots",
          "the MPI launcher has fewer slots than the test has ranks, so none started.",
          "Ask for more cores, or allow oversubscription: OMPI_MCA_rmaps_base_oversubscribe=1 "
          "(Open "
          "MPI 4), PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe (5), srun --overcommit."))
    return found;
  for (const LaunchRefusal& refusal : launch_refusals) {
    if (auto found =
            failure.if_printed(refusal.clue, "mpi-launch-failed", refusal.cause, refusal.fix))
      return found;
  }
  for (const Strings& stack : failure.around.stacks) {
    if (!has_frame(stack, "XOpenDisplay") || !has_frame(stack, "hwloc")) continue;
    return Explanation{"mpi-launch-failed",
                       "MPI's start-up is stuck in hwloc, which is probing for X displays.",
                       {"a stack shows XOpenDisplay under hwloc"},
                       "Set HWLOC_COMPONENTS=-gl in the environment."};
  }
  if (!failure.around.has_no_ranks) return std::nullopt;
  return Explanation{"mpi-launch-failed",
                     "the MPI launcher hung with no rank running.",
                     {"it had no rank on this machine when the test was ended"},
                     "Try the launcher alone: mpiexec -n 2 hostname. It may be waiting for a job "
                     "step, a host name or an X display (HWLOC_COMPONENTS=-gl)."};
}

Suspicion suspect_device_buffers(const Failure& failure) {
  if (auto found = failure.if_printed(
          Clue::gtl_missing, "cray-mpich-gtl-missing",
          "GPU support is switched on in Cray MPICH, but its GPU transport library is not linked.",
          "Load the craype-accel module, or set CRAY_ACCEL_TARGET (such as nvidia80), and relink."))
    return found;
  if (auto found = failure.if_printed(
          Clue::ipc_handle_refused, "mpi-not-pool-aware",
          "MPI could not share a device buffer, probably one from cudaMallocAsync.",
          "Allocate MPI buffers with cudaMalloc; in Kokkos, set "
          "Kokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC=OFF."))
    return found;

  const Clues& clues = failure.clues;
  const bool is_known = failure.finding("mpi-not-gpu-aware") != nullptr;
  // Device memory is mapped on the host without access rights; a wild pointer is not mapped.
  const bool is_protected = clues.has(Clue::protected_page);
  const bool crashed = (clues.has(Clue::segfault) || failure.around.signal == SIGSEGV) &&
                       !clues.has(Clue::unmapped_page);
  const bool died_in_transfer =
      clues.has(Clue::mpi_transfer_frame) && (is_protected || (crashed && is_known));
  const bool was_unreadable = clues.has(Clue::mpi_bad_address) && (is_known || is_protected);
  if (!clues.has(Clue::mpi_not_gpu_aware) &&
      !(failure.around.started_cuda && (died_in_transfer || was_unreadable)))
    return std::nullopt;
  const bool is_certain = is_known || clues.has(Clue::mpi_not_gpu_aware);
  return Explanation{
      "mpi-not-gpu-aware",
      std::string("a device buffer was ") + (is_certain ? "" : "probably ") +
          "given to an MPI that cannot take one.",
      failure.quote({Clue::mpi_not_gpu_aware, is_protected ? Clue::protected_page : Clue::segfault,
                     Clue::mpi_transfer_frame, Clue::mpi_bad_address}),
      "Use an MPI built with CUDA and switch its support on (Cray: MPICH_GPU_SUPPORT_ENABLED=1), "
      "or send through host buffers (Trilinos: TPETRA_ASSUME_GPU_AWARE_MPI=0)."};
}

Suspicion suspect_shared_memory(const Failure& failure) {
  // Open MPI often prints this and carries on by another path.
  if (failure.around.is_hung || failure.finding("mpi-shared-memory-failed")) {
    if (auto found = failure.if_printed(
            Clue::peer_read_denied, "mpi-shared-memory-failed",
            "the ranks may not read each other's memory, which large messages rely on.",
            "Start the container with --cap-add=SYS_PTRACE, or set "
            "OMPI_MCA_btl_vader_single_copy_mechanism=none."))
      return found;
  }
  if (!failure.finding("mpi-small-shared-memory")) return std::nullopt;
  return failure.if_printed(Clue::unbacked_page, "mpi-small-shared-memory",
                            "/dev/shm is small, and MPI probably filled it.",
                            "Start the container with --shm-size=1g.");
}

Suspicion suspect_finalize_sleep(const Failure& failure) {
  const char* const id = "openmpi-cuda-finalize-sleep";
  const Clues& clues = failure.clues;
  Strings evidence = failure.quote({Clue::ipc_close_failed, Clue::finalize_sleep});
  // Later releases print the warning too, and do not sleep.
  const bool is_printed =
      clues.has(Clue::finalize_sleep) || (clues.has(Clue::ipc_close_failed) && failure.finding(id));
  if (sleeps_in_finalize(failure)) {
    evidence.push_back("a rank's stack shows it asleep inside MPI_Finalize");
  } else if (!is_printed) {
    return std::nullopt;
  }
  return Explanation{
      id, "Open MPI sleeps 20 s in MPI_Finalize for each CUDA IPC handle that fails to close.",
      evidence, "Use Open MPI 3.1.0 or later, or set OMPI_MCA_btl_smcuda_use_cuda_ipc=0."};
}

}  // namespace gpuguard
