cmake_minimum_required(VERSION 3.22...4.4)
project(GpuGuardFft LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
enable_testing()

# The GpuGuard that this example came with or, in a copy of the example, an installed one.
include(../../cmake/Modules/GpuGuard.cmake OPTIONAL RESULT_VARIABLE gpuguard_module)
if(NOT gpuguard_module)
  find_package(GpuGuard REQUIRED)
  include(GpuGuard)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
# No USES: the transform passes host buffers to plain collectives.
gpuguard_check_mpi()

add_library(fft_cpu STATIC src/cpu.cpp)
target_include_directories(fft_cpu PUBLIC src)
target_compile_features(fft_cpu PUBLIC cxx_std_17)

add_library(fft_slab STATIC src/slab.cpp)
target_link_libraries(fft_slab PUBLIC fft_cpu MPI::MPI_CXX)

include(cmake/EnableCuda.cmake)
if(CMAKE_CUDA_COMPILER)
  gpuguard_check_cuda()

  add_library(fft_gpu STATIC src/kernel_plan.cu src/cufft_plan.cpp)
  target_compile_features(fft_gpu PUBLIC cuda_std_17)
  target_link_libraries(fft_gpu PUBLIC fft_cpu CUDA::cufft CUDA::cudart_static)

  add_executable(fft_timing src/timing.cpp)
  target_link_libraries(fft_timing PRIVATE fft_gpu)
endif()

add_subdirectory(tests)
