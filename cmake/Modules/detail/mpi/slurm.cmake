# Options of srun that break GPU-aware MPI, or keep tests from running side by side.

# Judges each launcher command's flags, as noted where MPI was found and by gpuguard_add_test.
function(_gpuguard_mpi_check_srun_options)
  get_property(launcher GLOBAL PROPERTY _GPUGUARD_FACT_mpi_launcher)
  if("/${launcher}" MATCHES "/srun$")
    _gpuguard_distinct(commands _GPUGUARD_LAUNCHER_FLAGS)
    foreach(options IN LISTS commands)
      _gpuguard_mpi_judge_srun_options(" ${options} ")
    endforeach()
  endif()
endfunction()

function(_gpuguard_mpi_judge_srun_options options)
  set(binding "")
  if(options MATCHES " (--gpu-bind[= ][^ ]+|--tres-bind[= ]gres/gpu:[^ ]+)")
    set(binding "${CMAKE_MATCH_1}")
  elseif(options MATCHES " (--(gpus-per-task|ntasks-per-gpu)[= ][^ ]+)")
    set(binding "${CMAKE_MATCH_1}")
  endif()
  if(
    NOT binding MATCHES "^$|[=: ,](none|verbose)$"
    AND NOT "${options}$ENV{SLURM_GRES_FLAGS}" MATCHES "allow-task-sharing"
  )
    set(severity note)
    if("gpu-buffers" IN_LIST mpi_uses)
      set(severity warning)
    endif()
    _gpuguard_finding(
      ID slurm-gpu-binding
      SEVERITY ${severity}
      MESSAGE
        "srun is given ${binding}. Where Slurm confines each task to its own GPUs, ranks on one node cannot open each other's device buffers, and a GPU-aware MPI fails in cuIpcOpenMemHandle."
      FIX
        "Use --gpu-bind=none, and let each rank pick its GPU; or add --gres-flags=allow-task-sharing, if this Slurm has it."
    )
  endif()

  _gpuguard_mpi_judge_step_options("${options}")
endfunction()

# A step that does not overlap takes all the job's memory unless it is given an amount. --mem=0 lets
# it use that memory without taking it from other steps.
function(_gpuguard_mpi_judge_step_options options)
  if(options MATCHES " --overlap ")
    return()
  elseif(options MATCHES " --whole ")
    set(severity warning)
    set(
      text
      "srun is given --whole, so a test's step takes every CPU that the job has on its nodes."
    )
    set(fix "Leave the option out of the launcher's flags; GpuGuard keeps steps inside GPU memory.")
  elseif(
    NOT options MATCHES " --mem(-per-[cg]pu)?[= ]"
    AND options MATCHES " (--exclusive|--exact)[ =]"
  )
    set(option ${CMAKE_MATCH_1})
    set(severity warning)
    if(option STREQUAL "--exact")
      set(severity note)
    endif()
    set(text "srun is given ${option}, so a test's step keeps its GPUs to itself and, where Slurm ")
    string(APPEND text "counts memory, may take all of the job's.")
    set(
      fix
      "Leave the option out of the launcher's flags; GpuGuard keeps steps inside GPU memory.\n"
    )
    string(APPEND fix "If each test must have GPUs of its own, add --mem=0.")
  else()
    return()
  endif()
  _gpuguard_finding(
    ID slurm-steps-blocked
    SEVERITY ${severity}
    MESSAGE "${text} Under ctest -j other steps then wait for it, however much GPU memory is free."
    FIX "${fix}"
  )
endfunction()
