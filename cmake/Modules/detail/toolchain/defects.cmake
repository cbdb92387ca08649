# Releases of nvcc and cuFFT that build well and then misbehave. These functions read uses_*.

# Sets <out> to the version of the cuFFT that the project links, or to "" if it links none.
function(_gpuguard_toolchain_cufft_version out)
  set(${out} "" PARENT_SCOPE)
  set(items "${uses_links}")
  list(
    FILTER items
    INCLUDE
    REGEX "(^|^-l|^CUDA::|/lib)cufftw?(_static[a-z_]*)?(\\.a|\\.so[.0-9]*)?$"
  )
  if(items STREQUAL "")
    return()
  endif()
  foreach(item IN LISTS items)
    if(IS_ABSOLUTE "${item}")
      _gpuguard_toolchain_library_version(version "${item}" cufft)
      if(version MATCHES "\\.")
        set(${out} "${version}" PARENT_SCOPE)
        return()
      endif()
    endif()
  endforeach()
  # The library is named without a path, or its file has only the major version.
  foreach(directory IN LISTS uses_includes host_include)
    if(EXISTS "${directory}/cufft.h")
      file(STRINGS "${directory}/cufft.h" lines REGEX "^#define CUFFT_VER_(MAJOR|MINOR|PATCH) ")
      string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
      list(JOIN numbers "." version)
      set(${out} "${version}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# _gpuguard_cuda_defect(ID <id> {NVCC|CUFFT} <range>... [LINKS <regex>]
#   [BUILT_FOR <architecture> | RUNS_ON <architecture>] [UNCERTAIN]
#   SYMPTOM <text> FIX <text> SOURCE <reference>...)
#
# One rule of cmake/rules/cuda/defects.cmake. LINKS limits it to projects that link or include
# something of that name. It is a note if the range is UNCERTAIN or the architecture is not in use.
function(_gpuguard_cuda_defect)
  cmake_parse_arguments(
    PARSE_ARGV 0
    arg
    UNCERTAIN
    "ID;LINKS;BUILT_FOR;RUNS_ON;SYMPTOM;FIX"
    "NVCC;CUFFT;SOURCE"
  )
  set(product nvcc)
  set(version "${nvcc_version}")
  if(DEFINED arg_CUFFT)
    set(product cuFFT)
    set(version "${cufft_version}")
  endif()
  _gpuguard_in_ranges(inside "${version}" ${arg_NVCC} ${arg_CUFFT})
  if(NOT inside OR version STREQUAL "")
    return()
  endif()
  if(DEFINED arg_LINKS)
    string(TOLOWER ";${uses_links};${uses_includes};" names)
    if(NOT names MATCHES "${arg_LINKS}")
      return()
    endif()
  endif()

  set(severity warning)
  get_property(images GLOBAL PROPERTY _GPUGUARD_IMAGE_SETS)
  if(
    arg_UNCERTAIN
    OR (DEFINED arg_BUILT_FOR AND NOT ";${images};" MATCHES "sm_${arg_BUILT_FOR}[af,;]")
  )
    set(severity note)
  elseif(DEFINED arg_RUNS_ON)
    _gpuguard_cuda_find_machine()
    if(NOT arg_RUNS_ON IN_LIST machine_gpus)
      set(severity note)
    endif()
  endif()
  list(JOIN arg_SOURCE ", " sources)
  _gpuguard_finding(
    ID ${arg_ID}
    SEVERITY ${severity}
    MESSAGE "${product} ${version} ${arg_SYMPTOM} Source: ${sources}"
    FIX "${arg_FIX}"
  )
  if(severity STREQUAL "warning")
    set(defect "${product} ${version} has a known defect" PARENT_SCOPE)
  endif()
endfunction()

# Reports the defects of nvcc <nvcc_version> ("" for none) and of the cuFFT in use. Sets <out> to
# the reason for a failing verdict, or to "".
function(_gpuguard_toolchain_check_defects out nvcc_version)
  _gpuguard_toolchain_cufft_version(cufft_version)
  if(cufft_version)
    _gpuguard_fact(cufft_version "${cufft_version}")
  endif()
  set(defect "")
  _gpuguard_root(root)
  include("${root}/cmake/rules/cuda/defects.cmake")
  set(${out} "${defect}" PARENT_SCOPE)
endfunction()
