# The tool-chain part of gpuguard_check_cuda(): its steps before CUDA is enabled and at the end.

include("${CMAKE_CURRENT_LIST_DIR}/../mpi/ranges.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/defects.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/host.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/mixing.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/reports.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/survey.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/uses.cmake")

# Explains a tool chain with which enable_language(CUDA) is about to fail. Reads the CMAKE_CUDA_*
# variables that name the compiler.
function(_gpuguard_toolchain_preflight)
  # A tree that has had CUDA enabled keeps its host compiler, whatever the settings say now.
  set(record "${CMAKE_BINARY_DIR}/CMakeFiles/${CMAKE_VERSION}/CMakeCUDACompiler.cmake")
  if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_HOST_WIN32 OR EXISTS "${record}")
    return()
  endif()
  _gpuguard_toolchain_judge_host(verdict error)
  if(verdict STREQUAL "fail")
    _gpuguard_verdict(toolchain fail "${verdict_reason}")
    _gpuguard_write_report()
  endif()
endfunction()

# Judges the tool chain, and what the targets of <directories> use, once their images are known.
# Where CUDA is not enabled only cuFFT is judged, which needs no CUDA compiler.
function(_gpuguard_toolchain_judge directories)
  _gpuguard_cuda_adopt_compiler(cuda_directory "${directories}")
  _gpuguard_toolchain_uses(uses "${directories}")
  set(host_include "")
  set(nvcc "")
  set(verdict "")
  if(NOT cuda_directory STREQUAL "")
    set(verdict unknown)
    set(verdict_reason "only nvcc on Linux is judged")
  endif()
  if(verdict AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" AND NOT CMAKE_HOST_WIN32)
    set(nvcc "${CMAKE_CUDA_COMPILER_VERSION}")
    foreach(
      name
      IN
      ITEMS CUDA_FLAGS CXX_FLAGS CXX_COMPILER CXX_COMPILER_ID CXX_COMPILER_ARG1
    )
      get_directory_property(CMAKE_${name} DIRECTORY "${cuda_directory}" DEFINITION CMAKE_${name})
    endforeach()
    _gpuguard_toolchain_judge_host(verdict warning)
    _gpuguard_toolchain_check_toolkit(mixed)
    set(at_odds FALSE)
    if(host_ok)
      _gpuguard_toolchain_check_cxx(at_odds)
    endif()
    if(mixed)
      set(verdict fail)
      set(verdict_reason "the build mixes CUDA toolkits")
    elseif(at_odds)
      set(verdict fail)
      set(verdict_reason "CUDA and C++ sources use different standard libraries")
    endif()
  endif()

  _gpuguard_toolchain_check_defects(defect "${nvcc}")
  if(defect AND NOT verdict STREQUAL "fail")
    _gpuguard_verdict(toolchain fail "${defect}")
  elseif(verdict)
    _gpuguard_verdict(toolchain ${verdict} "${verdict_reason}")
  endif()
endfunction()
