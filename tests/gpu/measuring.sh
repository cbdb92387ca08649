#!/usr/bin/env bash
# Compares measured peaks with nvidia-smi's figure for the same program, and runs the allocation
# counter beside sanitizers and profilers. Needs nvcc and one otherwise idle GPU.
#
# Usage: tests/gpu/measuring.sh <gpuguard program>
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
gpuguard=$(realpath "${1:?usage: measuring.sh <gpuguard program>}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

nvcc -arch=native "$root/tests/gpu/measuring.cu" -o plain &
nvcc -arch=native -Xcompiler -fsanitize=address "$root/tests/gpu/measuring.cu" -o asan
wait $!

cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.22)
project(measuring NONE)
enable_testing()
include("$root/cmake/Modules/GpuGuard.cmake")
gpuguard_add_test(NAME 2000-for-2s COMMAND "$work/plain" malloc 2000 2)
gpuguard_add_test(NAME 2000-for-5ms COMMAND "$work/plain" malloc 2000 0.005)
gpuguard_add_test(NAME 100-for-5ms COMMAND "$work/plain" malloc 100 0.005)
gpuguard_add_test(NAME 20000-for-5ms COMMAND "$work/plain" malloc 20000 0.005)
gpuguard_add_test(NAME 2048-async-for-5ms COMMAND "$work/plain" async 2048 0.005)
gpuguard_add_test(NAME 2000-sampled-for-2s COMMAND env -u GPUGUARD_TALLY "$work/plain" malloc 2000 2)
gpuguard_add_test(NAME 2000-asan-for-5ms COMMAND env ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0 "$work/asan" malloc 2000 0.005)
gpuguard_add_test(NAME pool COMMAND "$work/plain" pool 0 0)
gpuguard_add_test(NAME greedy COMMAND "$work/plain" malloc 2000 0 GPU_MEMORY 100MiB)
# A script hides the tool from GpuGuard, so the counter is loaded beside it.
foreach(tool IN ITEMS compute-sanitizer ncu)
  find_program(path_\${tool} \${tool})
  if(path_\${tool})
    file(WRITE "$work/\${tool}.sh" "\${tool} \\\$OPTIONS '$work/plain' malloc 100 0")
    gpuguard_add_test(NAME beside-\${tool} COMMAND sh "$work/\${tool}.sh")
  endif()
endforeach()
if(path_ncu)
  set_tests_properties(beside-ncu PROPERTIES ENVIRONMENT "OPTIONS=--clock-control none --metrics gpu__time_duration.sum" PASS_REGULAR_EXPRESSION "gpu__time_duration")
endif()
CMAKE
cmake -S . -B build -DGPUGUARD_EXECUTABLE="$gpuguard" >/dev/null
failed=0
ctest --test-dir build --timeout 20 --output-on-failure | grep -v 'Start ' || failed=1
"$gpuguard" budgets build | tee table
grep -q '^pool .*a pool' table || failed=1
{ GPUGUARD_ENFORCE=ON ctest --test-dir build -R greedy --output-on-failure || true; } |
  grep 'out of memory' || failed=1

context=$(($(./plain truth 2000 0) - 2000))
while read -r name _ measured _; do
  truth=$((${name%%-*} + context))
  verdict=ok
  if ((measured < truth || (measured > truth + 64 && measured * 100 > truth * 105))); then
    verdict=WRONG
    failed=1
  fi
  echo "$verdict $name: measured $measured MiB, truth $truth MiB"
done < <(grep '^[0-9]' table)
exit "$failed"
