# Tools that are inside the toolkit's limits and have been seen to fail together. A match only
# causes a compile, so a range may be generous. detail/toolchain/host.cmake explains the arguments.

# GCC crashes in <chrono>.
_gpuguard_cuda_suspect(
  GCC 10.3.0
  HEADERS chrono
  SOURCE https://github.com/kokkos/kokkos/issues/4334
)

# "parameter packs not expanded" in std_function.h.
_gpuguard_cuda_suspect(
  NVCC ...<11.7
  GCC 11.2...
  HEADERS functional
  SOURCE https://github.com/kokkos/kokkos/issues/5675
)

# nvcc does not know the built-in functions that these releases use for AMX and AVX-512.
_gpuguard_cuda_suspect(
  NVCC ...<12.8
  GCC 12.3...<13
  CPU x86
  HEADERS immintrin.h
  SOURCE https://github.com/cms-sw/cmsdist/issues/9303
)
_gpuguard_cuda_suspect(
  NVCC ...<12.8
  GCC 13.3...<14
  CPU x86
  HEADERS immintrin.h
  SOURCE https://github.com/ggml-org/llama.cpp/issues/9473
)

# glibc declares cospi and sinpi, and then rsqrt, with another exception specification.
_gpuguard_cuda_suspect(
  NVCC ...<13.0
  GLIBC 2.41...
  SOURCE https://github.com/NVIDIA/cuda-samples/issues/378
)
_gpuguard_cuda_suspect(
  NVCC ...<13.2
  GLIBC 2.42...
  SOURCE https://github.com/spack/spack-packages/issues/4911
)

# nvcc does not know the vector types in math-vector.h.
_gpuguard_cuda_suspect(
  NVCC ...<12.5
  GLIBC 2.38...
  CPU arm64
  SOURCE https://github.com/spack/spack/issues/39666
)
