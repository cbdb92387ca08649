#!/usr/bin/env bash
# Runs an exchange of device buffers that reuses addresses, unguarded and guarded, and checks that
# UCX hooks as many of the driver's calls with the counter as without it. Needs a GPU, nvcc, and a
# GPU-aware MPI over UCX, with whatever variables it needs already set.
#
# Usage: tests/gpu/exchange.sh <gpuguard program> <the MPI's prefix>
set -euo pipefail

usage="usage: exchange.sh <gpuguard program> <the MPI's prefix>"
root=$(cd "$(dirname "$0")/../.." && pwd)
gpuguard=$(realpath "${1:?$usage}")
mpi=$(realpath "${2:?$usage}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

nvcc -I"$mpi/include" "$root/tests/gpu/exchange.c" -o exchange -L"$mpi/lib" -lmpi \
  -Xlinker -rpath="$mpi/lib"
cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.22)
project(exchange NONE)
enable_testing()
include("$root/cmake/Modules/GpuGuard.cmake")
gpuguard_add_test(NAME exchange COMMAND "$mpi/bin/mpiexec" -n 2 "$work/exchange")
CMAKE
cmake -S . -B build -DGPUGUARD_EXECUTABLE="$gpuguard" >/dev/null

export UCX_MEM_LOG_LEVEL=info
for guard in OFF ON; do
  echo "GPUGUARD_ENABLE=$guard"
  if ! GPUGUARD_ENABLE=$guard ctest --test-dir build --timeout 30 -V >$guard.log; then
    cat $guard.log
    exit 1
  fi
  grep -o 'rank .*' $guard.log
  grep -oE 'installed [0-9]+ on driver API|failed to install .*' $guard.log | sort | tee $guard.hooks
done
grep -q 'with the counter' ON.log
cmp OFF.hooks ON.hooks
"$gpuguard" budgets build
echo PASS
