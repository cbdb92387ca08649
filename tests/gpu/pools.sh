#!/usr/bin/env bash
# Times eight JAX programs with default settings: serially, unguarded at -j8, and guarded at -j8
# with one line in the budget file, without and with MPS. Fails unless the guarded runs pass. Needs
# python3 with JAX, and one otherwise idle GPU that holds eight pools.
#
# Usage: tests/gpu/pools.sh <gpuguard program> [<size of a pool, by default 8GiB>]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
gpuguard=$(realpath "${1:?usage: pools.sh <gpuguard program> [<size of a pool>]}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset "${!XLA_@}" "${!JAX_@}" CTEST_PARALLEL_LEVEL

cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.22)
project(pools NONE)
enable_testing()
foreach(name $(python3 "$root/tests/gpu/jax_cases.py"))
  add_test(NAME jax_\${name} COMMAND python3 "$root/tests/gpu/jax_cases.py" \${name})
endforeach()
CMAKE
printf 'format 1\njax_* = pool %s\n' "${2:-8GiB}" >gpuguard-budgets.txt
cmake -S . -B plain >/dev/null
cmake -S . -B guarded -DGPUGUARD_EXECUTABLE="$gpuguard" \
  -DCMAKE_PROJECT_INCLUDE="$root/cmake/Modules/GpuGuardInject.cmake" >/dev/null

# Usage: row <label> <build tree> <jobs>. Leaves ctest's output in `log`.
row() {
  local start=${EPOCHREALTIME/[.,]/} status=0
  ctest --test-dir "$2" -j"$3" --timeout 120 --output-on-failure >log 2>&1 || status=$?
  local elapsed=$((${EPOCHREALTIME/[.,]/} - start))
  serial=${serial:-$elapsed}
  awk -v label="$1" -v elapsed="$elapsed" -v serial="$serial" '
    /Test +#[0-9]+: .* Passed / { passed++ }
    END { printf "| %s | %.1f s | %.1f | %d of 8 |\n", label, elapsed / 1e6, serial / elapsed, passed }
  ' log
  return "$status"
}

# The first program to start reads JAX and CUDA's libraries from disk, which no row should pay for.
ctest --test-dir plain --timeout 120 --output-on-failure >log 2>&1 || { cat log && exit 1; }

echo "| Run | Wall | Speed-up | Passed |"
echo "|---|---|---|---|"
row "Serial" plain 1
row "Unguarded, -j8" plain 8 || true
failed=0
for mps in OFF ON; do
  rm -rf guarded/gpuguard/measurements guarded/Testing
  GPUGUARD_MPS=$mps row "Pools, -j8, first run, MPS $mps" guarded 8 || { failed=1 && cat log >>failures; }
  grep '^gpuguard: ' log >>notices || true
done
cat notices
((failed == 0)) || cat failures
"$gpuguard" budgets guarded
exit "$failed"
