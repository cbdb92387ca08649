cmake_minimum_required(VERSION 3.22...4.4)
project(GpuGuardMinimal LANGUAGES CXX CUDA)
enable_testing()

include(../../cmake/Modules/GpuGuard.cmake OPTIONAL RESULT_VARIABLE gpuguard_module)
if(NOT gpuguard_module)
  find_package(GpuGuard REQUIRED)
  include(GpuGuard)
endif()

gpuguard_check_cuda()
add_executable(square square.cu)
gpuguard_add_test(NAME square COMMAND square GPU_MEMORY 16MiB)
