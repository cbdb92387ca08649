# Does MPIEXEC_EXECUTABLE make one world out of the linked library? Reads the mpi_* variables of
# _gpuguard_mpi_inspect.

# Sets <out>_kind to whether <launcher> asks a batch system for nodes, and <out>_job to whether
# this process is already inside one of that system's jobs.
function(_gpuguard_mpi_batch_launcher out launcher)
  get_filename_component(real "${launcher}" REALPATH)
  set(programs "srun|ibrun|mpiexec\\.slurm" "jsrun|lrun" aprun flux)
  set(job_variables SLURM_JOB_ID LSB_JOBID PBS_JOBID FLUX_URI)
  set(${out}_kind OFF PARENT_SCOPE)
  set(${out}_job OFF PARENT_SCOPE)
  foreach(program variable IN ZIP_LISTS programs job_variables)
    if("/${launcher}" MATCHES "/(${program})$" OR real MATCHES "/(${program})$")
      set(${out}_kind ON PARENT_SCOPE)
      if(NOT "$ENV{${variable}}" STREQUAL "")
        set(${out}_job ON PARENT_SCOPE)
      endif()
    endif()
  endforeach()
endfunction()

# Sets <out> to the launchers installed with the library, best first, other than <rejected>.
function(_gpuguard_mpi_candidates out rejected)
  # Debian keeps each MPI's programs in /usr/bin, told apart by a suffix.
  set(names mpiexec.${mpi_implementation} mpiexec mpirun mpiexec.hydra)
  set(directories "")
  set(wrapper "${MPI_${mpi_language}_COMPILER}")
  foreach(path IN LISTS wrapper mpi_libraries mpi_headers)
    if(IS_ABSOLUTE "${path}")
      get_filename_component(directory "${path}" DIRECTORY)
      get_filename_component(beside "${directory}/../bin" ABSOLUTE)
      list(APPEND directories "${directory}" "${beside}")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES directories)

  get_filename_component(seen "${rejected}" REALPATH)
  set(candidates "")
  foreach(directory IN LISTS directories)
    foreach(name IN LISTS names)
      set(path "${directory}/${name}")
      get_filename_component(real "${path}" REALPATH)
      _gpuguard_mpi_batch_launcher(batch "${path}")
      if(EXISTS "${path}" AND NOT real IN_LIST seen AND NOT batch_kind)
        list(APPEND seen "${real}")
        list(APPEND candidates "${path}")
      endif()
    endforeach()
  endforeach()
  set(${out} "${candidates}" PARENT_SCOPE)
endfunction()

# Sets <out> to a launcher that is seen to work, or to "", and <out>_output to what its ranks said.
# <out>_hung tells that the time limit has been spent.
function(_gpuguard_mpi_find_launcher out rejected)
  set(${out} "" PARENT_SCOPE)
  set(${out}_output "" PARENT_SCOPE)
  set(${out}_hung OFF PARENT_SCOPE)
  _gpuguard_mpi_candidates(candidates "${rejected}")
  set(index 0)
  foreach(candidate IN LISTS candidates)
    math(EXPR index "${index} + 1")
    set(name mpi_candidate_${index})
    _gpuguard_mpi_launch(${name} "${candidate}" "-n;2" "")
    if(${name}_outcome STREQUAL "one-world")
      set(${out} "${candidate}" PARENT_SCOPE)
      set(${out}_output "${${name}_output}" PARENT_SCOPE)
      return()
    elseif(${name}_outcome STREQUAL "timeout")
      set(${out}_hung ON PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Reports the launch in mpi_launch_* as a mismatch. <better> is a working launcher, or "".
function(_gpuguard_mpi_report_mismatch launcher better)
  if(mpi_launch_outcome STREQUAL "separate-worlds")
    set(reason "starts separate one-rank jobs")
    set(detail "Each process is rank 0 of 1, so parallel tests pass without testing anything.")
  elseif(mpi_launch_outcome STREQUAL "other-library")
    set(reason "loads another MPI library")
    set(detail "Ranks run with '${mpi_launch_loaded}', not with the linked '${mpi_library}'.")
  else()
    set(reason "cannot start two ranks")
    set(detail "The library's own launcher can. The output is in ${mpi_launch_log}.")
  endif()
  if(better STREQUAL "")
    set(
      fix
      "Set MPIEXEC_EXECUTABLE to the launcher that came with ${mpi_name}. None that works was found beside the library: if this is its own, the package is broken, so install another build."
    )
    if(launcher MATCHES "srun$")
      set(fix "Add the library's --mpi=<type> to MPIEXEC_PREFLAGS; `srun --mpi=list` names them.")
    endif()
  elseif(better MATCHES "^[-A-Za-z0-9_./+:@]+$")
    set(fix "-DMPIEXEC_EXECUTABLE=${better}")
  else()
    string(REPLACE "'" "'\\''" better "${better}")
    set(fix "-DMPIEXEC_EXECUTABLE='${better}'")
  endif()
  _gpuguard_finding(
    ID mpi-launcher-mismatch
    SEVERITY warning
    MESSAGE "With a program linked to ${mpi_name}, ${launcher} ${reason}. ${detail}"
    FIX "${fix}"
  )
  _gpuguard_verdict(mpi-launcher fail "${launcher} ${reason}")
endfunction()

# Reports the launch in mpi_launch_* as one that taught nothing.
function(_gpuguard_mpi_report_failure launcher)
  set(fix "Read ${mpi_launch_log}, and check MPIEXEC_EXECUTABLE and MPIEXEC_PREFLAGS.")
  if(mpi_launch_outcome STREQUAL "timeout")
    set(reason "did not return within the time limit")
    string(APPEND fix "\nTo try again, delete that file or raise GPUGUARD_PROBE_TIMEOUT.")
  else()
    set(reason "could not start two ranks")
  endif()
  # Clusters often forbid launches on the host where people configure.
  _gpuguard_mpi_on_path(batch_system sbatch qsub bsub flux)
  _gpuguard_mpi_batch_launcher(batch "${launcher}")
  if(batch_system STREQUAL "" AND NOT batch_kind)
    set(severity warning)
    set(consequence "MPI tests are likely to do the same.")
  else()
    set(severity note)
    set(consequence "It may still work in a batch job.")
  endif()
  _gpuguard_finding(
    ID mpi-launch-failed
    SEVERITY ${severity}
    MESSAGE "With a program linked to ${mpi_name}, ${launcher} ${reason}. ${consequence}"
    FIX "${fix}"
  )
  _gpuguard_verdict(mpi-launcher unknown "${launcher} ${reason}")
endfunction()

# Judges the launcher. Sets <out> to the output of ranks that ran with the linked library, or to "",
# and <out>_hung to whether the time limit has been spent.
function(_gpuguard_mpi_check_launcher out)
  set(${out} "" PARENT_SCOPE)
  set(${out}_hung OFF PARENT_SCOPE)
  if(NOT MPIEXEC_EXECUTABLE)
    _gpuguard_verdict(mpi-launcher unknown "MPIEXEC_EXECUTABLE is not set")
    return()
  endif()
  set(subcommand ${MPIEXEC_EXECUTABLE})
  list(POP_FRONT subcommand launcher)
  _gpuguard_mpi_on_path(found "${launcher}")
  if(NOT launcher MATCHES "/" AND NOT found STREQUAL "")
    set(launcher "${found}")
  endif()
  _gpuguard_mpi_batch_launcher(batch "${launcher}")
  if(batch_kind AND NOT batch_job)
    _gpuguard_verdict(mpi-launcher unknown "${launcher} would wait in a queue outside a job")
    return()
  endif()

  set(count_flag "${MPIEXEC_NUMPROC_FLAG}")
  if(count_flag STREQUAL "")
    set(count_flag -n)
  endif()
  # Many projects take these flags as one string and split it themselves.
  set(flags "${MPIEXEC_PREFLAGS}")
  if(flags MATCHES "^[^;]* [^;]*$")
    separate_arguments(flags UNIX_COMMAND "${flags}")
  endif()
  _gpuguard_mpi_launch(
    mpi_launch
    "${launcher}"
    "${subcommand};${count_flag};2;${flags}"
    "${MPIEXEC_POSTFLAGS}"
  )

  set(output "")
  if(mpi_launch_loaded STREQUAL "")
    set(output "${mpi_launch_output}")
  endif()
  if(mpi_launch_outcome STREQUAL "one-world")
    _gpuguard_verdict(mpi-launcher pass "${launcher} joins two ranks in one world")
  elseif(mpi_launch_outcome STREQUAL "timeout")
    set(${out}_hung ON PARENT_SCOPE)
    _gpuguard_mpi_report_failure("${launcher}")
  elseif(mpi_launch_outcome STREQUAL "failed" AND batch_kind)
    _gpuguard_mpi_report_failure("${launcher}")
  else()
    _gpuguard_mpi_find_launcher(better "${launcher}")
    set(${out}_hung ${better_hung} PARENT_SCOPE)
    if(NOT better STREQUAL "")
      set(output "${better_output}")
    endif()
    if(mpi_launch_outcome STREQUAL "failed" AND better STREQUAL "")
      _gpuguard_mpi_report_failure("${launcher}")
    else()
      _gpuguard_mpi_report_mismatch("${launcher}" "${better}")
    endif()
  endif()
  set(${out} "${output}" PARENT_SCOPE)
endfunction()
