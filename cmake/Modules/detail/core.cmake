# What every public module needs. Including it changes nothing for the caller.
include_guard(GLOBAL)

if(CMAKE_VERSION VERSION_LESS 3.22)
  message(FATAL_ERROR "GpuGuard needs CMake 3.22 or newer; this is ${CMAKE_VERSION}.")
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.4)

# The directory that holds cmake/, src/ and try_compile/, in a checkout or an installation.
function(_gpuguard_root out)
  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../.." ABSOLUTE)
  set(${out} "${root}" PARENT_SCOPE)
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/version.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/text.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/arguments.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/sizes.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/capabilities.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/settings.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/findings.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/spelling.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/probe.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/finish.cmake")

cmake_policy(POP)
