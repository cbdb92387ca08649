cmake_minimum_required(VERSION 3.22...4.4)

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # Inside another project: offer the commands and include(GpuGuard), and nothing else.
  include(cmake/Modules/GpuGuard.cmake)
  list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake/Modules")
  set(CMAKE_MODULE_PATH "${CMAKE_MODULE_PATH}" PARENT_SCOPE)
  return()
endif()

include(cmake/Modules/detail/version.cmake)
_gpuguard_version(version)
project(GpuGuard VERSION ${version} LANGUAGES CXX)

option(BUILD_TESTING "Build GpuGuard's own tests and the examples" ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_subdirectory(src)
endif()
include(cmake/install.cmake)
include(cmake/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:-Wall;-Wextra>")
  add_subdirectory(fixtures/driver)
  add_subdirectory(tests)
  add_subdirectory(examples/fft)
endif()
