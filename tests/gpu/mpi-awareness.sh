#!/usr/bin/env bash
# Compares gpuguard_check_mpi's word on device buffers with what a CUDA program meets. Needs a GPU,
# nvcc and an MPI on PATH.
#
# Usage: tests/gpu/mpi-awareness.sh [<cmake option>...]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "FAIL: $1" >&2
  exit 1
}

cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.22)
project(awareness C)
include("$root/cmake/Modules/GpuGuard.cmake")
find_package(MPI REQUIRED)
gpuguard_check_mpi(USES gpu-buffers GPU_AWARE_VARIABLE aware)
file(WRITE "$work/verdict" "\${aware}")
file(WRITE "$work/launcher" "\${MPIEXEC_EXECUTABLE}")

find_package(CUDAToolkit REQUIRED)
add_executable(send send.c)
target_link_libraries(send MPI::MPI_C CUDA::cudart)
CMAKE

cat >send.c <<'C'
#include <cuda_runtime_api.h>
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  int rank, value, *device;
  if (cudaMalloc((void**)&device, sizeof value) != cudaSuccess) return 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  value = rank ? 0 : 42;
  cudaMemcpy(device, &value, sizeof value, cudaMemcpyHostToDevice);
  puts("sending");
  fflush(stdout);
  MPI_Bcast(device, 1, MPI_INT, 0, MPI_COMM_WORLD);
  cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
  if (rank) printf("received %d\n", value);
  return MPI_Finalize();
}
C

# So that a core file of the probe would show.
ulimit -c "$(ulimit -Hc)"
cmake -B build "$@" 2>&1 | tee configure.log || fail "configure did not succeed"
[[ -z $(find build -type f \( -name core -o -name 'core.*' \)) ]] || fail "the probe left a core file"
ulimit -c 0
verdict=$(<verdict)
[[ $verdict != unknown ]] || fail "no transfer was tried; is a GPU visible?"

cmake --build build >build.log || fail "$(<build.log)"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HWLOC_COMPONENTS=-gl
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_plm_rsh_agent=false OMPI_MCA_odls_base_sigkill_timeout=0
timeout 30 "$(<launcher)" -n 2 build/send >send.log 2>&1 || true
grep -q sending send.log || fail "the CUDA program did not start: $(<send.log)"
truth=no
if grep -q 'received 42' send.log; then truth=yes; fi
warned=no
if grep -q 'gpuguard: mpi-not-gpu-aware:' configure.log; then warned=yes; fi

echo "GPU-aware: GpuGuard says $verdict, a CUDA program says $truth; mpi-not-gpu-aware: $warned"
[[ $verdict == "$truth" && $warned != "$truth" ]] || fail "they disagree"
echo PASS
