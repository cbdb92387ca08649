// Only preprocessed: the last lines of the result say what compiles this file. It serves both nvcc
// and the C++ compiler. A macro that is not defined comes out as its own name.
#include <cstddef>

// clang-format off
gpuguard_gcc = __GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__
gpuguard_clang = __clang_major__ __clang_minor__ __clang_patchlevel__
gpuguard_glibc = __GLIBC__ __GLIBC_MINOR__
gpuguard_libstdcxx = _GLIBCXX_RELEASE
gpuguard_libcxx = _LIBCPP_VERSION
gpuguard_abi = _GLIBCXX_USE_CXX11_ABI
gpuguard_cudart = CUDART_VERSION
gpuguard_override = __NV_NO_HOST_COMPILER_CHECK
gpuguard_x86 = __x86_64__
gpuguard_arm64 = __aarch64__
