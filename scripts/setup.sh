# shellcheck shell=bash
# Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
sanitized=$root/build-sanitized

# Installs what the FFT suite needs, and finds the CUDA Toolkit.
# Usage: setup [<further package>...]
setup() {
  local packages=(g++ make libfftw3-dev libgtest-dev "$@")
  command -v cmake >/dev/null || packages+=(cmake)
  command -v mpicxx >/dev/null || packages+=(libopenmpi-dev)
  command -v mpiexec >/dev/null || packages+=(openmpi-bin)
  "$root/scripts/install-packages" "${packages[@]}"
  find_toolkit
}

find_toolkit() {
  local toolkit
  for toolkit in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda; do
    if ! command -v nvcc >/dev/null && [[ -x $toolkit/bin/nvcc ]]; then
      export PATH=$toolkit/bin:$PATH
    fi
  done
}

# Builds targets of tests/fuzz/CMakeLists.txt, unoptimised since compiling is most of the time.
# Usage: build_sanitized <target>...
build_sanitized() {
  "$root/scripts/install-packages" clang libclang-rt-dev libgtest-dev ninja-build
  cmake -S "$root/tests/fuzz" -B "$sanitized" -G Ninja -DCMAKE_CXX_COMPILER=clang++ \
    "-DCMAKE_COMPILE_WARNING_AS_ERROR=${CI:-OFF}" --log-level=WARNING
  cmake --build "$sanitized" --parallel "$(nproc)" --target "$@"
}
