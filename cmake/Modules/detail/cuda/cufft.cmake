# Measures what a rank that uses cuFFT takes from a GPU before it allocates anything. The figures go
# to the global property _GPUGUARD_CONTEXT_COSTS as <architecture>:<MiB>, for the test scheduler.

# Sets <out> to the shared cuFFT library that the link <items> stand for.
function(_gpuguard_cuda_cufft_library out items)
  set(hints "")
  foreach(item IN LISTS items CUDA_cufft_LIBRARY)
    if(item MATCHES "/libcufft\\.so[.0-9]*$" AND EXISTS "${item}")
      set(${out} "${item}" PARENT_SCOPE)
      return()
    elseif(item MATCHES "^(/.*)/[^/]+$")
      list(APPEND hints "${CMAKE_MATCH_1}")
    endif()
  endforeach()
  find_library(
    _gpuguard_cufft
    NAMES libcufft.so
    HINTS ${hints} ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} NO_CACHE
  )
  if(NOT _gpuguard_cufft)
    set(_gpuguard_cufft libcufft.so)
  endif()
  set(${out} "${_gpuguard_cufft}" PARENT_SCOPE)
endfunction()

function(_gpuguard_cuda_measure_cufft items)
  _gpuguard_setting(given CONTEXT_MEMORY)
  if(NOT machine_is_real OR NOT machine_gpus OR NOT given STREQUAL "" OR NOT CMAKE_HOST_UNIX)
    return()
  endif()
  get_property(hung GLOBAL PROPERTY _GPUGUARD_CUDA_KERNEL_HUNG)
  if(hung)
    _gpuguard_verdict(cufft-start-up unknown "the GPU does not answer")
    return()
  endif()
  _gpuguard_cuda_build_driver_probe(program cuda_cufft)
  if(program STREQUAL "")
    _gpuguard_verdict(cufft-start-up unknown "${program_problem}")
    return()
  endif()
  _gpuguard_cuda_cufft_library(library "${items}")
  _gpuguard_probe_run(
    cuda_cufft
    COMMAND "${program}" "${library}"
    DEPENDS "${machine_output}" "loading $ENV{CUDA_MODULE_LOADING}"
  )

  set(costs "")
  set(words "")
  foreach(gpu IN LISTS machine_gpus)
    if(cuda_cufft_OUTPUT MATCHES "gpu=${gpu} cost=([0-9]+)")
      list(APPEND costs "${gpu}:${CMAKE_MATCH_1}")
      list(APPEND words "${CMAKE_MATCH_1} MiB on sm_${gpu}")
    endif()
  endforeach()
  set(reason "the probe ended with: ${cuda_cufft_RESULT}")
  if(cuda_cufft_OUTPUT MATCHES "(busy|unmeasured) ([^\r\n]*)")
    set(reason "${CMAKE_MATCH_2}")
  endif()
  if(cuda_cufft_OUTPUT MATCHES "busy ")
    _gpuguard_probe_forget(cuda_cufft)
  endif()

  if(costs)
    set_property(GLOBAL APPEND PROPERTY _GPUGUARD_CONTEXT_COSTS ${costs})
    list(JOIN costs "," costs)
    list(JOIN words ", " words)
    _gpuguard_fact(cuda_context_costs "${costs}")
    _gpuguard_verdict(cufft-start-up pass "a rank takes ${words} before it allocates")
  else()
    _gpuguard_verdict(cufft-start-up unknown "${reason}")
  endif()
endfunction()
