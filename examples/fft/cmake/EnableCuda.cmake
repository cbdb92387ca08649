# Enables CUDA if there is a compiler for it. Unless the user has chosen architectures, builds for
# this machine's GPUs, or failing that for each generation that the toolkit supports.
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No CUDA compiler: building the CPU and MPI tests only")
  return()
endif()

# enable_language fills in the compiler's default, which then looks like a choice.
set(fft_architectures_chosen OFF)
if(DEFINED CMAKE_CUDA_ARCHITECTURES OR NOT "$ENV{CUDAARCHS}" STREQUAL "")
  set(fft_architectures_chosen ON)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 11.0 REQUIRED)
if(fft_architectures_chosen)
  return()
endif()

# From 3.24 on, CMake has asked the machine's GPUs by now.
if(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
  set(fft_architectures native)
elseif(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
  set(
    fft_architectures
    75-real
    80-real
    90-real
    100-real
    120
  )
elseif(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  set(
    fft_architectures
    60-real
    70-real
    80-real
    90-real
    100-real
    120
  )
elseif(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 11.8)
  set(fft_architectures 60-real 70-real 80-real 90)
else()
  set(fft_architectures 60-real 70-real 80)
endif()
set(CMAKE_CUDA_ARCHITECTURES "${fft_architectures}" CACHE STRING "CUDA architectures" FORCE)
