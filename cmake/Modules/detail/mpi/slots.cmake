# Will Open MPI start as many ranks as the tests ask for? MPICH's launcher starts any number.

# Sets <out> to whether the launcher refuses <ranks> processes under the settings that follow.
function(_gpuguard_mpi_refuses out ranks)
  _gpuguard_mpi_probe_environment(environment)
  list(FILTER environment EXCLUDE REGEX "oversubscribe")
  set(command ${mpi_start})
  list(FIND command 2 position)
  list(REMOVE_AT command ${position})
  list(INSERT command ${position} ${ranks})
  _gpuguard_probe_run(
    mpi_slots
    COMMAND ${command} "${mpi_program}"
    ENVIRONMENT ${environment} ${ARGN}
    DEPENDS ${mpi_depends}
  )
  set(${out} OFF PARENT_SCOPE)
  if(mpi_slots_OUTPUT MATCHES "not enough slots|prte-rmaps-base:alloc-error")
    set(${out} ON PARENT_SCOPE)
  endif()
endfunction()

function(_gpuguard_mpi_check_slots)
  _gpuguard_mpi_recall()
  if(mpi_start STREQUAL "" OR mpi_hung OR NOT mpi_output MATCHES "gpuguard-mpi slots=([0-9]+)")
    return()
  endif()
  set(slots ${CMAKE_MATCH_1})
  _gpuguard_fact(mpi_slots ${slots})
  _gpuguard_distinct(counts _GPUGUARD_TEST_RANKS)
  list(SORT counts COMPARE NATURAL)
  list(POP_BACK counts most)
  if(NOT "${most}" GREATER slots)
    return()
  endif()

  set(cure OMPI_MCA_rmaps_base_oversubscribe=1)
  if(mpi_version VERSION_GREATER_EQUAL 5)
    set(cure PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
  endif()
  _gpuguard_mpi_test_settings(settings)
  set(mentioned OFF)
  if(NOT settings_complete)
    string(TOLOWER "${cure}" pattern)
    _gpuguard_mpi_project_mentions(mentioned "${pattern}")
  endif()
  if(cure IN_LIST settings OR mentioned)
    return()
  endif()
  # The launcher knows its other spellings and its parameter files, so ask it.
  list(FILTER settings INCLUDE REGEX "rmaps|hostfile|hwthread|slots")
  math(EXPR ranks "${slots} + 1")
  _gpuguard_mpi_refuses(refused ${ranks} ${settings})
  if(NOT refused)
    return()
  endif()

  set(severity warning)
  set(
    text
    "A test asks for ${most} ranks, but ${mpi_name} has slots for ${slots} here, one for each "
  )
  string(APPEND text "physical core or allotted task, and refuses to start more.")
  _gpuguard_mpi_on_path(batch_system sbatch qsub bsub flux)
  set(pattern "[-:]oversubscribe|--host|-hostfile|-use-hwthread-cpus")
  if(NOT settings_complete)
    string(APPEND pattern "|oversubscribe|_hostfile|hwthread")
  endif()
  _gpuguard_mpi_project_mentions(mentioned "${pattern}")
  if(mentioned)
    set(severity note)
    string(APPEND text " The project may allow it in a way that cannot be read at configure time.")
  elseif(
    NOT batch_system STREQUAL ""
    AND "$ENV{SLURM_JOB_ID}$ENV{PBS_JOBID}$ENV{LSB_JOBID}$ENV{FLUX_URI}" STREQUAL ""
  )
    set(severity note)
    string(APPEND text " A batch job may have more.")
  endif()
  _gpuguard_finding(
    ID mpi-too-few-slots
    SEVERITY ${severity}
    MESSAGE "${text}"
    FIX "Set ${cure} in the environment, or in the tests' ENVIRONMENT property."
  )
endfunction()

# Open MPI 5 has another launcher, which silently ignores some of the old one's variables.
function(_gpuguard_mpi_check_stale_settings)
  if(NOT mpi_implementation STREQUAL "openmpi" OR mpi_version VERSION_LESS 5)
    return()
  endif()
  set(old_names OMPI_MCA_rmaps_base_oversubscribe OMPI_MCA_hwloc_base_binding_policy)
  set(new_names PRTE_MCA_rmaps_default_mapping_policy PRTE_MCA_hwloc_default_binding_policy)
  # Without the first, tests do not start. Without the second, they are only slower.
  set(severities warning note)
  _gpuguard_mpi_test_settings(settings ${old_names} ${new_names})
  foreach(old new severity IN ZIP_LISTS old_names new_names severities)
    if(settings MATCHES "${new}=" OR NOT settings MATCHES "${old}=([^;]+)")
      continue()
    endif()
    set(value "${CMAKE_MATCH_1}")
    if(old MATCHES "oversubscribe")
      if(NOT value)
        continue()
      endif()
      set(value :oversubscribe)
      _gpuguard_mpi_project_mentions(mentioned "[-:]oversubscribe")
      string(TOLOWER "${mpi_start}" flags)
      if(mentioned OR flags MATCHES "[-:]oversubscribe")
        set(severity note)
      endif()
    endif()
    _gpuguard_finding(
      ID openmpi-stale-setting
      SEVERITY ${severity}
      MESSAGE "${old} is set, in the environment or for a test, but ${mpi_name} ignores it."
      FIX "Set ${new}=${value} beside it."
    )
  endforeach()
endfunction()
