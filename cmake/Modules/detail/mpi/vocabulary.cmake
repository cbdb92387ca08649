# The words that gpuguard_check_mpi and gpuguard_known_issue accept.

# Sets <out> to the values that <keyword> allows.
function(_gpuguard_mpi_words out keyword)
  set(
    IMPLEMENTATION
    openmpi
    mpich
    intel-mpi
    mvapich
    cray-mpich
    ucx
  )
  set(
    USES
    gpu-buffers
    gpu-reductions
    memory-pools
    host-buffers
    io
    rma
    threads
    fortran
    datatypes
    topologies
    persistent
    large-messages
  )
  # _gpuguard_mpi_inspect answers each of these.
  set(WHEN cuda-aware arm64 yaksa)
  # try_compile/mpi_* answer each of these with "ok" or "defect".
  set(
    PROBE
    unsigned-long-minmax
    alltoallv-in-place
    split-type-key
    neighbor-periodic
    ineighbor-periodic
    bsend-init-stale
    testall-hides-errors
    io-seek-end
    io-read-overlap
    fortran-get-status
  )
  set(SEVERITY note warning error)
  set(${out} "${${keyword}}" PARENT_SCOPE)
endfunction()

# Stops unless every value in the caller's arg_<keyword> is one that <keyword> allows.
function(_gpuguard_mpi_check_words command keyword)
  _gpuguard_mpi_words(allowed ${keyword})
  set(words ${arg_${keyword}})
  foreach(word IN LISTS words)
    if(NOT word IN_LIST allowed)
      list(GET allowed 0 first)
      list(JOIN allowed ", " allowed)
      _gpuguard_bad_input(
        ${command}
        "${keyword} has '${word}', which is not one of: ${allowed}."
        "${keyword} ${first}"
      )
    endif()
  endforeach()
endfunction()
