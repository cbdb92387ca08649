# Known defects of nvcc and cuFFT. detail/toolchain/defects.cmake explains the arguments.
# Versions are those of `nvcc --version` and of cuFFT itself, not the toolkit's.

_gpuguard_cuda_defect(
  ID nvcc-packed-byte-miscompile
  NVCC 13.2.51...13.2.78
  BUILT_FOR 120
  SYMPTOM "can miscompile reading one byte of a packed word, which silently gives wrong results. It has been seen on sm_120."
  FIX "use CUDA 13.2.2 (nvcc 13.2.86) or newer, or select the byte with __byte_perm"
  SOURCE https://github.com/ggml-org/llama.cpp/issues/28581
)

# Fixed in 13.1.1, whose nvcc is 13.1.115.
_gpuguard_cuda_defect(
  ID nvcc-cufftdx-miscompile
  NVCC 12.8...<12.9 13.0...<13.1.115
  LINKS "cufftdx"
  SYMPTOM "can miscompile cuFFTDx transforms, which then give wrong results."
  FIX "use CUDA 13.1.1 or newer"
  SOURCE https://github.com/glfs-book/glfs/issues/360
)

_gpuguard_cuda_defect(
  ID nvcc-cute-gemm-miscompile
  NVCC 13.0...<13.1
  LINKS "[;:/]cutlass(/include)?;"
  BUILT_FOR 120
  SYMPTOM "can silently corrupt the data of a CuTe GEMM on GB202 chips (sm_120)."
  FIX "use CUDA 13.1.1 or newer"
  SOURCE https://github.com/glfs-book/glfs/issues/360
)

# The report names neither the first release with the defect nor the one that fixed it.
_gpuguard_cuda_defect(
  ID nvcc-lop3-miscompile
  NVCC 12.3...12.4.99
  UNCERTAIN
  SYMPTOM "may have a ptxas that rewrites a LOP3 instruction wrongly, which gives wrong results."
  FIX "if results change with -Xptxas -O0, use a newer toolkit"
  SOURCE https://github.com/triton-lang/triton/issues/2941
)

# The cuFFT of CUDA 11.1.
_gpuguard_cuda_defect(
  ID cufft-plan-reuse
  CUFFT 10.3...<10.4
  SYMPTOM "computes nothing from the second run of a plan on, if the size has a prime factor above 127."
  FIX "use CUDA 11.2 or newer, or make a new plan for each such transform"
  SOURCE https://github.com/cupy/cupy/pull/5046 https://github.com/pytorch/pytorch/pull/63327
)

# The cuFFT of CUDA 11.6 and 11.7.
_gpuguard_cuda_defect(
  ID cufft-ada-internal-error
  CUFFT 10.7...<10.8
  RUNS_ON 89
  SYMPTOM "fails with CUFFT_INTERNAL_ERROR on sm_89 GPUs, such as the RTX 4090 and the L4."
  FIX "use CUDA 11.8 or newer"
  SOURCE https://github.com/pytorch/pytorch/issues/88038 https://github.com/pytorch/pytorch/issues/89556
)
