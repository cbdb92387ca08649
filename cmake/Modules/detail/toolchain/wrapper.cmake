# Kokkos's nvcc_wrapper compiles C++ sources with nvcc, and chooses the host compiler itself.

# Asks the wrapper for its nvcc command. Sets <out>_role to `compiler` if the C++ compiler is or
# calls the wrapper, to `launcher` if Kokkos sends compiles to it, or to ""; and <out>_nvcc,
# <out>_version, <out>_host and <out>_flags.
function(_gpuguard_toolchain_find_wrapper out directories)
  set(${out}_role "" PARENT_SCOPE)
  get_property(rule GLOBAL PROPERTY RULE_LAUNCH_COMPILE)
  foreach(directory IN LISTS directories)
    if(NOT rule MATCHES "kokkos_launch_compiler")
      get_property(rule DIRECTORY "${directory}" PROPERTY RULE_LAUNCH_COMPILE)
    endif()
  endforeach()
  set(names "${CMAKE_CXX_COMPILER} $ENV{OMPI_CXX} $ENV{MPICH_CXX}")
  set(role compiler)
  set(command "")
  if(rule MATCHES "kokkos_launch_compiler")
    set(role launcher)
    separate_arguments(command UNIX_COMMAND "${rule}")
  elseif(NOT CMAKE_CXX_COMPILER OR NOT (kokkos_option OR names MATCHES "nvcc_wrapper"))
    return()
  endif()

  separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS}")
  _gpuguard_probe_run(
    nvcc_wrapper
    HOST_TOOL
    COMMAND ${command} "${CMAKE_CXX_COMPILER}" ${flags} -DKOKKOS_DEPENDENCE --version
    ENVIRONMENT NVCC_WRAPPER_SHOW_COMMANDS_BEING_RUN=1
    DEPENDS "${names} | $ENV{NVCC_WRAPPER_DEFAULT_COMPILER} | $ENV{CUDA_ROOT} | $ENV{PATH}"
  )
  if(NOT nvcc_wrapper_OUTPUT MATCHES "release [0-9.]+, V([0-9.]+)")
    return()
  endif()
  set(${out}_version "${CMAKE_MATCH_1}" PARENT_SCOPE)
  if(NOT nvcc_wrapper_OUTPUT MATCHES "([^ \n]*nvcc) [^\n]*-ccbin[ =]+([^ \n]+)[^\n]*")
    return()
  endif()
  set(${out}_role ${role} PARENT_SCOPE)
  set(${out}_host "${CMAKE_MATCH_2}" PARENT_SCOPE)
  find_program(
    _gpuguard_nvcc
    NAMES "${CMAKE_MATCH_1}"
    PATHS
    ENV PATH
    NO_DEFAULT_PATH
    NO_CACHE
    NO_CMAKE_FIND_ROOT_PATH
  )
  set(${out}_nvcc "${_gpuguard_nvcc}" PARENT_SCOPE)
  string(REGEX MATCH " --?allow-unsupported-compiler" override "${nvcc_wrapper_OUTPUT}")
  set(${out}_flags "${override}" PARENT_SCOPE)
endfunction()

# Like _gpuguard_toolchain_judge_host, for the wrapper's nvcc and host compiler. <out> is "" if no
# wrapper is in use. Sets <out>_version too.
function(_gpuguard_toolchain_judge_wrapper out severity directories)
  set(${out} "" PARENT_SCOPE)
  _gpuguard_toolchain_find_wrapper(wrapper "${directories}")
  if(NOT wrapper_role)
    return()
  endif()
  set(CMAKE_CUDA_COMPILER "${wrapper_nvcc}")
  set(CMAKE_CUDA_COMPILER_ARG1 "")
  set(CMAKE_CUDA_COMPILER_ID NVIDIA)
  set(CMAKE_CUDA_COMPILER_VERSION "${wrapper_version}")
  set(CMAKE_CUDA_HOST_COMPILER "${wrapper_host}")
  set(CMAKE_CUDA_FLAGS "${wrapper_flags}")
  _gpuguard_toolchain_judge_host(verdict ${severity})
  set(${out} ${verdict} PARENT_SCOPE)
  set(${out}_reason "${verdict_reason}, through nvcc_wrapper" PARENT_SCOPE)
  set(${out}_version "${wrapper_version}" PARENT_SCOPE)
endfunction()

# Sets <out> to the fix that gives the wrapper the compiler <host>, or one like <wanted> if that is "".
function(_gpuguard_toolchain_fix_wrapper out host wanted)
  set(setting "NVCC_WRAPPER_DEFAULT_COMPILER=${wanted}")
  set(option "-DCMAKE_CXX_COMPILER=<the same>")
  if(host)
    _gpuguard_cuda_definition(setting NVCC_WRAPPER_DEFAULT_COMPILER "${host}")
    string(SUBSTRING "${setting}" 2 -1 setting)
    _gpuguard_cuda_definition(option CMAKE_CXX_COMPILER "${host}")
  endif()
  set(fix "export ${setting} for configure and build, and use a new build directory")
  if(wrapper_role STREQUAL "launcher")
    # Sources that do not use Kokkos go straight to the C++ compiler.
    string(APPEND fix " with ${option}")
  endif()
  if(CMAKE_CXX_FLAGS MATCHES "-ccbin")
    string(APPEND fix "\nTake -ccbin out of the C++ flags first, since it outranks that variable.")
  endif()
  set(${out} "${fix}\nOr point nvcc_wrapper at another toolkit with CUDA_ROOT." PARENT_SCOPE)
endfunction()

# Explains a wrapper with which enabling C++ is about to fail.
function(_gpuguard_toolchain_preflight_wrapper)
  if(NOT DEFINED CMAKE_CXX_FLAGS)
    set(CMAKE_CXX_FLAGS "$ENV{CXXFLAGS} ${CMAKE_CXX_FLAGS_INIT}")
  endif()
  _gpuguard_toolchain_judge_wrapper(verdict error "")
  if(verdict STREQUAL "fail")
    _gpuguard_verdict(toolchain fail "${verdict_reason}")
    _gpuguard_write_report()
  endif()
endfunction()
