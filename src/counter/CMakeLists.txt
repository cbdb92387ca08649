# Exists only to give the counter a dependency of this name. At test time, a link of this name
# leads to the real driver.
file(CONFIGURE OUTPUT alias.cpp CONTENT "")
add_library(gpuguard_driver SHARED "${CMAKE_CURRENT_BINARY_DIR}/alias.cpp")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpuguard_counter MODULE ${sources})
target_compile_features(gpuguard_counter PRIVATE cxx_std_17)
# The entry points are written in assembly, which link-time optimisation does not see into.
target_compile_options(gpuguard_counter PRIVATE -fno-exceptions -fno-lto)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER 9)
  # They have no landing pads, since UCX cannot move those.
  target_compile_options(gpuguard_counter PRIVATE -mbranch-protection=none)
endif()
target_include_directories(gpuguard_counter PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(
  gpuguard_counter
  PRIVATE -Wl,--no-as-needed gpuguard_driver -Wl,--as-needed ${CMAKE_DL_LIBS} -pthread
)
# Its counts must last as long as the driver's memory, and its table must name its own wrappers.
# The loader takes the first library that bears a name, so without the driver's own a program that
# had opened libcuda.so would be given the driver itself as libcuda.so.1.
target_link_options(
  gpuguard_counter
  PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic -Wl,-soname,libcuda.so.1
)
set_target_properties(
  gpuguard_counter
  PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    SKIP_BUILD_RPATH ON
    UNITY_BUILD ON
    UNITY_BUILD_BATCH_SIZE 0
    LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>"
)
