# shellcheck shell=bash
# Sourced by demo and test: installs what the FFT suite needs, and finds the CUDA Toolkit.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Usage: setup [<further package>...]
setup() {
  local packages=(g++ make libfftw3-dev libgtest-dev "$@")
  command -v cmake >/dev/null || packages+=(cmake)
  command -v mpicxx >/dev/null || packages+=(libopenmpi-dev)
  command -v mpiexec >/dev/null || packages+=(openmpi-bin)
  "$root/scripts/install-packages" "${packages[@]}"

  local toolkit
  for toolkit in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda; do
    if ! command -v nvcc >/dev/null && [[ -x $toolkit/bin/nvcc ]]; then
      export PATH=$toolkit/bin:$PATH
    fi
  done
}
