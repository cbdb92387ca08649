# The gpuguard program. A project of its own, so that it can be built beside any project without
# taking on that project's flags.
cmake_minimum_required(VERSION 3.22...4.4)
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/Modules/detail/version.cmake")
_gpuguard_version(version)
project(GpuGuardCompanion VERSION ${version} LANGUAGES CXX)

add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:-Wall;-Wextra>")
include(generate.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" *.cpp)
list(FILTER sources EXCLUDE REGEX "^(counter/|cli/main)")
add_library(gpuguard_core STATIC ${sources})
target_compile_features(gpuguard_core PUBLIC cxx_std_17)
# Most of a small file's compile time goes on the standard headers.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(gpuguard_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20)
endif()
target_compile_definitions(gpuguard_core PUBLIC GPUGUARD_VERSION="${PROJECT_VERSION}")
target_compile_definitions(
  gpuguard_core
  PRIVATE
    GPUGUARD_LIBRARY_FROM_PROGRAM="../lib/gpuguard"
    GPUGUARD_HOME_FROM_PROGRAM="$<TARGET_PROPERTY:HOME_FROM_PROGRAM>"
)
target_include_directories(gpuguard_core PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(gpuguard_core PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(gpuguard_core PUBLIC ${CMAKE_DL_LIBS} -pthread)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  target_link_libraries(gpuguard_core PUBLIC stdc++fs)
endif()

add_subdirectory(counter)

add_executable(gpuguard cli/main.cpp)
add_dependencies(gpuguard gpuguard_counter)
target_link_libraries(gpuguard PRIVATE gpuguard_core)
# The generator expression keeps multi-config generators from adding a subdirectory.
set_target_properties(gpuguard PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")

# Where `gpuguard doctor` finds the modules. It is not compiled in, since trees share one program.
file(WRITE "${PROJECT_BINARY_DIR}/source-home.txt" "${PROJECT_SOURCE_DIR}/..\n")

# The launcher starts under each test's LD_LIBRARY_PATH, and starts sooner with nothing to load.
# For the same reason it calls nothing in libm.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" GPUGUARD_STATIC_RUNTIME)
if(GPUGUARD_STATIC_RUNTIME)
  target_link_options(
    gpuguard
    PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections,--as-needed
  )
endif()
