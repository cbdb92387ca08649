# Starts the MPI probe, alone or as two ranks. Reads mpi_program, mpi_depends, mpi_library and
# mpi_environment.

# Sets <out> to what lets the probe start as root, on one slot, with no ssh and no X display. Each
# MPI ignores the others' variables, whereas it would reject their flags.
function(_gpuguard_mpi_probe_environment out)
  set(components -gl)
  if(NOT "$ENV{HWLOC_COMPONENTS}" MATCHES "^(-gl)?$")
    set(components "-gl,$ENV{HWLOC_COMPONENTS}")
  endif()
  set(
    environment
    "HWLOC_COMPONENTS=${components}"
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none
    PRTE_MCA_hwloc_default_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_ess_singleton_isolated=1
    # For an srun behind a site's wrapper, or in a job whose tasks are taken: give up, do not queue.
    SLURM_IMMEDIATE=5
    SLURM_OVERLAP=1
  )
  list(APPEND environment ${mpi_environment})
  # Before version 5, Open MPI wants to find a remote shell even if it will not use one.
  _gpuguard_mpi_on_path(shell ssh rsh)
  if(shell STREQUAL "" AND NOT DEFINED ENV{OMPI_MCA_plm_rsh_agent})
    list(APPEND environment OMPI_MCA_plm_rsh_agent=false)
  endif()
  set(${out} "${environment}" PARENT_SCOPE)
endfunction()

# Sets <out> to the first of the named programs that is on PATH, or to "".
function(_gpuguard_mpi_on_path out)
  set(${out} "" PARENT_SCOPE)
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST directories)
  foreach(name IN LISTS ARGN)
    foreach(directory IN LISTS directories)
      if(EXISTS "${directory}/${name}" AND NOT IS_DIRECTORY "${directory}/${name}")
        set(${out} "${directory}/${name}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
endfunction()

# Runs the command that follows, and sets <name>_RESULT and <name>_OUTPUT.
function(_gpuguard_mpi_run name)
  _gpuguard_mpi_probe_environment(environment)
  _gpuguard_probe_run(${name} COMMAND ${ARGN} ENVIRONMENT ${environment} DEPENDS ${mpi_depends})
  if(${name}_RESULT STREQUAL "timeout")
    set_property(GLOBAL PROPERTY _GPUGUARD_MPI_HUNG ON)
  endif()
  set(${name}_RESULT "${${name}_RESULT}" PARENT_SCOPE)
  set(${name}_OUTPUT "${${name}_OUTPUT}" PARENT_SCOPE)
endfunction()

# _gpuguard_mpi_launch(<name> <launcher> <flags> <flags after the program>)
#
# Sets <name>_output, <name>_log, <name>_loaded (a library other than the linked one, if a rank
# named one) and <name>_outcome: one-world, separate-worlds, other-library, timeout or failed.
function(_gpuguard_mpi_launch name launcher before after)
  set(probe ${name})
  set(arguments ${before} "${mpi_program}" ${after} run)
  _gpuguard_mpi_run(${probe} ${launcher} ${arguments})
  if(NOT ${probe}_RESULT MATCHES "^(0|timeout)$")
    if(${probe}_OUTPUT MATCHES "--allow-run-as-root")
      # Open MPI before 4.0.2 takes only the flag.
      set(probe ${name}_as_root)
      list(APPEND launcher --allow-run-as-root)
      _gpuguard_mpi_run(${probe} ${launcher} ${arguments})
    elseif(${probe}_OUTPUT MATCHES "orte_session_dir")
      # Another mpiexec on this host removed the directory that they share.
      _gpuguard_probe_forget(${probe})
      _gpuguard_mpi_run(${probe} ${launcher} ${arguments})
    endif()
  endif()

  _gpuguard_mpi_answers(worlds world "${${probe}_OUTPUT}")
  list(SORT worlds)
  _gpuguard_mpi_answers(loaded library "${${probe}_OUTPUT}")
  if(mpi_library STREQUAL "")
    set(loaded "")
  endif()
  list(REMOVE_ITEM loaded "${mpi_library}")
  list(REMOVE_DUPLICATES loaded)

  if(${probe}_RESULT STREQUAL "timeout")
    set(outcome timeout)
  elseif(NOT loaded STREQUAL "")
    set(outcome other-library)
  elseif(worlds STREQUAL "0/2;1/2")
    set(outcome one-world)
    set_property(GLOBAL PROPERTY _GPUGUARD_MPI_START "${launcher};${before}")
    set_property(GLOBAL PROPERTY _GPUGUARD_MPI_AFTER "${after}")
    set_property(GLOBAL PROPERTY _GPUGUARD_MPI_LAUNCH ${probe})
  elseif("0/1" IN_LIST worlds)
    set(outcome separate-worlds)
  else()
    set(outcome failed)
    _gpuguard_probe_forget(${probe})
  endif()
  set(${name}_outcome ${outcome} PARENT_SCOPE)
  set(${name}_output "${${probe}_OUTPUT}" PARENT_SCOPE)
  set(${name}_loaded "${loaded}" PARENT_SCOPE)
  set(${name}_log "${CMAKE_BINARY_DIR}/gpuguard/probes/${probe}.log" PARENT_SCOPE)
endfunction()

# Gives the caller the mpi_* variables that _gpuguard_mpi_inspect ended with; mpi_start and
# mpi_after, the words around the program in a launch that worked ("" if none did); and mpi_hung,
# whether the time limit has been spent.
function(_gpuguard_mpi_recall)
  foreach(
    name
    IN
    ITEMS language program depends environment output start after launch hung parameter_files
  )
    string(TOUPPER ${name} property)
    get_property(value GLOBAL PROPERTY _GPUGUARD_MPI_${property})
    set(mpi_${name} "${value}" PARENT_SCOPE)
  endforeach()
  foreach(name IN ITEMS implementation version name)
    get_property(value GLOBAL PROPERTY _GPUGUARD_FACT_mpi_${name})
    set(mpi_${name} "${value}" PARENT_SCOPE)
  endforeach()
endfunction()
