# The names of tests that use a GPU start with "gpu.", and all others with "cpu.".
find_package(GTest REQUIRED)
include(GoogleTest)
include(../cmake/Fftw.cmake)
include(../cmake/MpiEnvironment.cmake)

add_library(fft_reference STATIC reference.cpp)
target_link_libraries(fft_reference PUBLIC fft_cpu GTest::gtest PRIVATE fft_fftw)

add_library(fft_mpi_main STATIC mpi_main.cpp)
target_link_libraries(fft_mpi_main PUBLIC fft_slab fft_reference)

# Runs `program` on each rank count as the test <name>.<ranks>. Further arguments are its needs.
function(fft_add_slab_tests name program)
  foreach(
    ranks
    IN
    ITEMS 1 2 3 4 7
  )
    gpuguard_add_test(NAME ${name}.${ranks} COMMAND ${program} ${ranks} RANKS ${ranks} ${ARGN})
    fft_set_mpi_environment(${name}.${ranks})
    set_tests_properties(${name}.${ranks} PROPERTIES TIMEOUT 300)
  endforeach()
endfunction()

add_executable(fft_cpu_test cpu_test.cpp stockham_test.cpp)
target_link_libraries(fft_cpu_test PRIVATE fft_reference GTest::gtest_main)
gtest_discover_tests(fft_cpu_test TEST_PREFIX cpu. DISCOVERY_TIMEOUT 60)

add_executable(fft_slab_cpu_test slab_cpu_test.cpp)
target_link_libraries(fft_slab_cpu_test PRIVATE fft_mpi_main)
fft_add_slab_tests(cpu.slab fft_slab_cpu_test NO_GPU)

if(NOT TARGET fft_gpu)
  return()
endif()

# The data of these tests is tiny: their budget is for the code and tables that cuFFT loads.
set(small_budget 256MiB)
# The large tests size their buffers from the same number that is declared for them.
set(large_percent 30)

add_executable(fft_gpu_test batched_gpu_test.cpp large_gpu_test.cpp tiling.cu)
target_compile_definitions(fft_gpu_test PRIVATE FFT_LARGE_PERCENT=${large_percent})
target_link_libraries(fft_gpu_test PRIVATE fft_gpu fft_reference GTest::gtest_main)
gtest_discover_tests(fft_gpu_test TEST_PREFIX cpu. TEST_FILTER "plans.*" DISCOVERY_TIMEOUT 60)
gtest_discover_tests(fft_gpu_test TEST_PREFIX gpu. TEST_FILTER "batched.*" DISCOVERY_TIMEOUT 60)
# The cost makes CTest start the longest tests first, even in its first run.
gtest_discover_tests(
  fft_gpu_test
  TEST_PREFIX gpu.
  TEST_FILTER "large.*"
  DISCOVERY_TIMEOUT 60
  PROPERTIES COST 100
)
gpuguard_set_test_needs(MATCHING "^gpu[.]batched[.]" GPU_MEMORY ${small_budget})
gpuguard_set_test_needs(MATCHING "^gpu[.]large[.]" GPU_MEMORY ${large_percent}%)

add_executable(fft_slab_gpu_test slab_gpu_test.cpp)
target_link_libraries(fft_slab_gpu_test PRIVATE fft_gpu fft_mpi_main)
fft_add_slab_tests(gpu.slab fft_slab_gpu_test GPU_MEMORY ${small_budget})
