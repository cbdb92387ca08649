# The unit tests and the libFuzzer targets, on one build of the companion under ASan and UBSan.
# It needs Clang; scripts/sanitize and scripts/fuzz use it.
cmake_minimum_required(VERSION 3.22...4.4)
project(GpuGuardSanitized LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -g1)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)
add_subdirectory(../../src companion EXCLUDE_FROM_ALL)

include(../unit/target.cmake)
target_precompile_headers(unit_tests PRIVATE <gtest/gtest.h>)

file(GLOB targets CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" *_fuzzer.cpp)
list(TRANSFORM targets REPLACE "\\.cpp$" "")
foreach(target IN LISTS targets)
  add_executable(${target} ${target}.cpp)
  target_link_libraries(${target} PRIVATE gpuguard_core -fsanitize=fuzzer)
endforeach()
