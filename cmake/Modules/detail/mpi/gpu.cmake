# Can the library take device buffers? Only a real transfer counts: libraries' own queries have been
# wrong both ways.

# Sends a buffer of <kind> (gpu or pool) between two ranks. Sets <out> to yes, no or unknown, and
# <out>_reason to what was seen.
function(_gpuguard_mpi_transfer out kind)
  _gpuguard_mpi_recall()
  set(${out} unknown PARENT_SCOPE)
  if(mpi_start STREQUAL "" OR mpi_hung)
    set(${out}_reason "two ranks cannot be started here" PARENT_SCOPE)
    return()
  elseif(mpi_language STREQUAL "Fortran")
    set(${out}_reason "the test needs C or CXX to be enabled" PARENT_SCOPE)
    return()
  endif()
  # The same build tree may be configured on a login node and then beside a GPU.
  if(EXISTS /dev/nvidiactl)
    string(APPEND mpi_depends " driver")
  endif()
  if(DEFINED ENV{CUDA_VISIBLE_DEVICES})
    string(APPEND mpi_depends " mask=$ENV{CUDA_VISIBLE_DEVICES}")
  endif()
  set(probe mpi_${kind})
  _gpuguard_mpi_run(${probe} ${mpi_start} "${mpi_program}" ${mpi_after} ${kind})
  _gpuguard_mpi_answers(answers transfer "${${probe}_OUTPUT}")

  if("crashed" IN_LIST answers)
    # The other rank was only waiting for it.
    list(REMOVE_ITEM answers stalled)
  endif()

  set(result no)
  if(answers MATCHES "no-driver|no-device")
    set(result unknown)
    set(reason "there is no usable GPU here")
  elseif("no-pools" IN_LIST answers)
    set(result unknown)
    set(reason "the GPU gave no memory from a pool")
  elseif(answers MATCHES "ok;(.*;)?ok")
    set(result yes)
    set(reason "a device buffer arrived intact")
  elseif(
    answers MATCHES "busy|stalled"
    OR ${probe}_RESULT STREQUAL "timeout"
    OR NOT "started" IN_LIST answers
  )
    set(result unknown)
    set(reason "the transfer could not be tried to its end: gpuguard/probes/${probe}.log")
    # A full GPU may have room next time. A hang would only cost the time again.
    if(NOT "stalled" IN_LIST answers AND NOT ${probe}_RESULT STREQUAL "timeout")
      _gpuguard_probe_forget(${probe})
    endif()
  elseif("garbled" IN_LIST answers)
    set(reason "the data arrived wrong")
  elseif("refused" IN_LIST answers)
    set(reason "MPI returned an error")
  else()
    set(reason "a rank crashed")
  endif()
  set(${out} ${result} PARENT_SCOPE)
  set(${out}_reason "${reason}" PARENT_SCOPE)
endfunction()

# Sets <out> to yes, no or unknown, and records it. The transfer is tried once in a configure.
function(_gpuguard_mpi_gpu_aware out)
  get_property(aware GLOBAL PROPERTY _GPUGUARD_FACT_mpi_gpu_aware)
  get_property(inspected GLOBAL PROPERTY _GPUGUARD_MPI_LANGUAGE SET)
  if(NOT inspected)
    set(aware unknown)
  elseif("${aware}" STREQUAL "")
    _gpuguard_mpi_transfer(aware gpu)
    _gpuguard_fact(mpi_gpu_aware ${aware})
    set(verdict_yes pass)
    set(verdict_no fail)
    set(verdict_unknown unknown)
    _gpuguard_verdict(mpi-gpu-buffers ${verdict_${aware}} "${aware_reason}")
  endif()
  set(${out} ${aware} PARENT_SCOPE)
endfunction()

function(_gpuguard_mpi_report_unaware severity)
  get_property(built GLOBAL PROPERTY _GPUGUARD_FACT_mpi_cuda_aware)
  get_property(reason GLOBAL PROPERTY _GPUGUARD_REASON_mpi-gpu-buffers)
  set(switch_openmpi OMPI_MCA_opal_cuda_support=true)
  set(switch_mpich MPIR_CVAR_ENABLE_GPU=1)
  set(switch_cray-mpich MPICH_GPU_SUPPORT_ENABLED=1)
  set(switch_mvapich MV2_USE_CUDA=1)
  set(fix "Use an MPI built with CUDA support, or copy buffers to the host before MPI sees them.")
  if(NOT "${built}" STREQUAL "no" AND DEFINED switch_${mpi_implementation})
    string(APPEND fix "\nThe support may only be switched off: configure and test with ")
    string(APPEND fix "${switch_${mpi_implementation}} in the environment.")
  endif()
  _gpuguard_finding(
    ID mpi-not-gpu-aware
    SEVERITY ${severity}
    MESSAGE "${mpi_name} cannot take device buffers: when one was sent between two ranks, ${reason}. A program that passes device pointers to MPI will do the same. The output is in gpuguard/probes/mpi_gpu.log."
    FIX "${fix}"
  )
endfunction()

function(_gpuguard_mpi_check_gpu_buffers)
  get_property(declared GLOBAL PROPERTY _GPUGUARD_MPI_USES)
  get_property(aware GLOBAL PROPERTY _GPUGUARD_FACT_mpi_gpu_aware)
  if(NOT "gpu-buffers" IN_LIST declared)
    if("${aware}" STREQUAL "no")
      _gpuguard_mpi_report_unaware(note)
    endif()
    return()
  endif()
  _gpuguard_mpi_gpu_aware(aware)
  if(aware STREQUAL "no")
    _gpuguard_mpi_report_unaware(warning)
  elseif(aware STREQUAL "yes" AND "memory-pools" IN_LIST mpi_uses)
    _gpuguard_mpi_transfer(pooled pool)
    _gpuguard_fact(mpi_pool_aware ${pooled})
    if(pooled STREQUAL "no")
      _gpuguard_finding(
        ID mpi-not-pool-aware
        SEVERITY warning
        MESSAGE "${mpi_name} takes buffers from cudaMalloc, but not from cudaMallocAsync: when one was sent between two ranks, ${pooled_reason}. The output is in gpuguard/probes/mpi_pool.log."
        FIX "Allocate MPI buffers with cudaMalloc. For Kokkos, build it with -DKokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC=OFF."
      )
      _gpuguard_verdict(mpi-gpu-buffers fail "with a buffer from a pool, ${pooled_reason}")
    endif()
  endif()
endfunction()

# Cray MPICH aborts in MPI_Init if GPU support is asked of a program that lacks its transport
# library. Sets <out> to the environment that lets the other probes run all the same.
function(_gpuguard_mpi_check_cray_transport out)
  if(NOT mpi_implementation STREQUAL "cray-mpich" OR mpi_program STREQUAL "")
    return()
  elseif(NOT "$ENV{MPICH_GPU_SUPPORT_ENABLED}" STREQUAL "1")
    return()
  endif()
  file(STRINGS "${mpi_program}" linked REGEX "libmpi_gtl_" LIMIT_COUNT 1)
  if("${linked}$ENV{LD_PRELOAD}" MATCHES "libmpi_gtl_")
    return()
  endif()
  set(${out} MPICH_GPU_SUPPORT_ENABLED=0 PARENT_SCOPE)
  _gpuguard_finding(
    ID cray-mpich-gtl-missing
    SEVERITY warning
    MESSAGE "MPICH_GPU_SUPPORT_ENABLED is 1, but a program linked to ${mpi_name} does not get its GPU transport library, libmpi_gtl_cuda. Unless the project links that itself, MPI_Init will abort."
    FIX "Load the craype-accel module for your GPU, or set CRAY_ACCEL_TARGET (such as nvidia80), and configure a new build directory.\nWithout device buffers, set MPICH_GPU_SUPPORT_ENABLED=0."
  )
endfunction()
