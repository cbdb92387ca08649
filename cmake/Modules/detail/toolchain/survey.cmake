# Asks the preprocessor which host compiler, C library and headers a compiler really uses.

# _gpuguard_toolchain_run(<out> <compiler> <argument>...)
#
# Runs a compiler, and sets <out>_ok, <out>_output, <out>_file, the file that it wrote, and
# <out>_probe, the name under which the result is remembered.
function(_gpuguard_toolchain_run out)
  set(depends /usr/include/features.h)
  foreach(name IN ITEMS PATH CPATH CPLUS_INCLUDE_PATH)
    list(APPEND depends "${name}=$ENV{${name}}")
  endforeach()
  list(APPEND depends "$ENV{NVCC_PREPEND_FLAGS} | $ENV{NVCC_APPEND_FLAGS} | $ENV{NVCC_CCBIN}")
  find_program(
    _gpuguard_default_host
    NAMES gcc
    PATHS
    ENV PATH
    NO_DEFAULT_PATH
    NO_CACHE
    NO_CMAKE_FIND_ROOT_PATH
  )
  string(MD5 id "${ARGN}")
  set(probe toolchain_${id})
  _gpuguard_probe_run(
    ${probe}
    HOST_TOOL
    COMMAND ${ARGN} -o ${probe}.out
    ENVIRONMENT LC_ALL=C
    DEPENDS "${_gpuguard_default_host}" ${depends}
  )
  set(ok FALSE)
  if(${probe}_RESULT STREQUAL "0")
    set(ok TRUE)
  elseif(NOT ${probe}_RESULT MATCHES "^[0-9]+$")
    _gpuguard_probe_forget(${probe})
  endif()
  set(${out}_ok ${ok} PARENT_SCOPE)
  set(${out}_probe ${probe} PARENT_SCOPE)
  set(${out}_output "${${probe}_OUTPUT}" PARENT_SCOPE)
  set(${out}_file "${CMAKE_BINARY_DIR}/gpuguard/probes/${probe}.out" PARENT_SCOPE)
endfunction()

# Sets <out> to nvcc with the host compiler <host> ("" for its default) and the project's flags,
# less those that choose architectures: a bad one is another check's business.
function(_gpuguard_toolchain_nvcc_command out host)
  separate_arguments(words NATIVE_COMMAND "${CMAKE_CUDA_COMPILER_ARG1} ${CMAKE_CUDA_FLAGS}")
  set(choice "--?(arch|gpu-architecture|code|gpu-code|gencode|generate-code)")
  string(REGEX REPLACE ";${choice}[=;][^;]*" "" words ";${words}")
  set(command "${CMAKE_CUDA_COMPILER}")
  if(NOT host STREQUAL "")
    list(APPEND command -ccbin "${host}")
  endif()
  list(APPEND command ${words} -w)
  set(${out} "${command}" PARENT_SCOPE)
endfunction()

# _gpuguard_toolchain_survey(<out> <compiler> <argument>...)
#
# Sets <out>_ok and <out>_output; <out>_<name> for each line of toolchain_survey.cu, as a dotted
# version or ""; <out>_name, such as "GCC 12.2.0"; and <out>_include, where cuda_runtime.h is.
function(_gpuguard_toolchain_survey out)
  _gpuguard_root(root)
  _gpuguard_toolchain_run(run ${ARGN} -E "${root}/try_compile/toolchain_survey.cu")
  set(head "")
  set(tail "")
  if(NOT run_ok)
    _gpuguard_probe_forget(${run_probe})
  elseif(EXISTS "${run_file}")
    # Between the two ends lies a megabyte of headers.
    file(SIZE "${run_file}" size)
    set(offset 0)
    if(size GREATER 16000)
      math(EXPR offset "${size} - 16000")
    endif()
    file(READ "${run_file}" head LIMIT 8000)
    file(READ "${run_file}" tail OFFSET ${offset})
    # Line markers interrupt a line wherever a macro comes from a system header.
    string(REGEX REPLACE "\n#[^\n]*" "" tail "${tail}")
    string(REGEX REPLACE "[ \n]+" " " tail "${tail}")
  endif()

  set(names "gcc;clang;glibc;libstdcxx;libcxx;abi;cudart;override;x86;arm64")
  foreach(name IN LISTS names)
    set(${name} "")
    if(tail MATCHES "gpuguard_${name} = ([0-9]+( [0-9]+)*)")
      string(REPLACE " " "." ${name} "${CMAKE_MATCH_1}")
    endif()
  endforeach()
  set(name "its host compiler")
  if(clang)
    set(name "Clang ${clang}")
    set(gcc "") # Clang poses as GCC 4.2.
  elseif(gcc)
    set(name "GCC ${gcc}")
  endif()
  set(include "")
  if(head MATCHES "\"([^\"\n]*)/cuda_runtime\\.h\"")
    get_filename_component(include "${CMAKE_MATCH_1}" REALPATH)
  endif()

  foreach(field IN LISTS names ITEMS name include)
    set(${out}_${field} "${${field}}" PARENT_SCOPE)
  endforeach()
  set(${out}_ok ${run_ok} PARENT_SCOPE)
  set(${out}_output "${run_output}" PARENT_SCOPE)
endfunction()

# Sets <out>_gcc and <out>_clang to the last major releases that the toolkit's headers in <include>
# accept, or to "".
function(_gpuguard_toolchain_limits out include)
  set(lines "")
  if(EXISTS "${include}/crt/host_config.h")
    file(STRINGS "${include}/crt/host_config.h" lines REGEX "^#if .*(__GNUC__|__clang_major__) >")
  endif()
  set(gcc "")
  set(clang "")
  if(lines MATCHES "#if __GNUC__ > ([0-9]+)")
    set(gcc ${CMAKE_MATCH_1})
  endif()
  # The last such line is for plain Clang; those before it are for its derivatives.
  if(lines MATCHES ".*#if \\(__clang_major__ >= +([0-9]+)")
    math(EXPR clang "${CMAKE_MATCH_1} - 1")
  endif()
  set(${out}_gcc "${gcc}" PARENT_SCOPE)
  set(${out}_clang "${clang}" PARENT_SCOPE)
endfunction()

# Sets <out> to the <major>.<minor> of a CUDART_VERSION such as 12040, or to "".
function(_gpuguard_toolchain_release out number)
  set(${out} "" PARENT_SCOPE)
  if(number MATCHES "^[0-9]+$")
    math(EXPR major "${number} / 1000")
    math(EXPR minor "${number} % 1000 / 10")
    set(${out} ${major}.${minor} PARENT_SCOPE)
  endif()
endfunction()
