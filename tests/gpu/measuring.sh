#!/usr/bin/env bash
# Holds the counter to NVML on every allocation path, and runs it beside frameworks, sanitizers and
# profilers. Needs nvcc, Python with PyTorch, CuPy, JAX and pynvml, and one otherwise idle GPU for
# which NVML gives this machine's pids.
#
# Usage: tests/gpu/measuring.sh <gpuguard program>
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
gpuguard=$(realpath "${1:?usage: measuring.sh <gpuguard program>}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

builds=()
build() {
  nvcc -arch=native -std=c++17 -I"$root/src" "$root/$1" -o "${@:2}" &
  builds+=($!)
}
build tests/gpu/measuring.cu plain
build tests/gpu/measuring.cu asan -Xcompiler -fsanitize=address
build tests/gpu/paths.cu paths
build tests/counter/scenarios.cpp scenarios -lcuda
build fixtures/driver/gpu_user.cpp gpu_user
for pid in "${builds[@]}"; do wait "$pid"; done

# What nvidia-smi shows for each program, unguarded.
declare -A truth holders
paths=(malloc pitch async pool virtual array mipmap graph host)
for path in "${paths[@]}"; do
  GPU_USER_PATH=$path ./gpu_user 2000 60 >/dev/null &
  holders[$path]=$!
done
sleep 6
shown=$(nvidia-smi --query-compute-apps=pid,used_memory --format=csv,noheader,nounits)
kill "${holders[@]}"
wait
for path in "${paths[@]}"; do
  truth[path-$path]=$(sed -n "s/^${holders[$path]}, //p" <<<"$shown")
done
context=$(($(./plain truth 2000 0) - 2000))
for name in 100-for-5ms 20000-for-5ms 2048-async-for-5ms 2000-sampled-for-2s 2000-asan-for-5ms; do
  truth[$name]=$((${name%%-*} + context))
done

cat >CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.22)
project(measuring NONE)
enable_testing()
include("$root/cmake/Modules/GpuGuard.cmake")
# These compare the count with NVML themselves, step by step.
foreach(name IN ITEMS destroy reset unmap physical pools graph stack green failures threads)
  gpuguard_add_test(NAME driver-\${name} COMMAND "$work/scenarios" \${name})
endforeach()
foreach(name IN ITEMS plain arrays streams capture beside-capture heap managed reset)
  gpuguard_add_test(NAME runtime-\${name} COMMAND "$work/paths" \${name})
endforeach()
gpuguard_add_test(NAME shown-card COMMAND "$work/paths" sizes GPU_MEMORY 4000MiB POOL)
set_tests_properties(shown-card PROPERTIES PASS_REGULAR_EXPRESSION "total 4000 properties 4000")

foreach(path IN ITEMS ${paths[*]})
  gpuguard_add_test(NAME path-\${path} COMMAND env GPU_USER_PATH=\${path} "$work/gpu_user" 2000 0.005)
endforeach()
gpuguard_add_test(NAME 100-for-5ms COMMAND "$work/plain" malloc 100 0.005)
gpuguard_add_test(NAME 20000-for-5ms COMMAND "$work/plain" malloc 20000 0.005)
gpuguard_add_test(NAME 2048-async-for-5ms COMMAND "$work/plain" async 2048 0.005)
gpuguard_add_test(NAME 2000-sampled-for-2s COMMAND env -u GPUGUARD_COUNTER "$work/plain" malloc 2000 2)
gpuguard_add_test(NAME 2000-asan-for-5ms COMMAND env ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0 "$work/asan" malloc 2000 0.005)
gpuguard_add_test(NAME pool COMMAND "$work/plain" pool 0 0)
gpuguard_add_test(NAME greedy COMMAND "$work/plain" malloc 2000 0 GPU_MEMORY 100MiB)

set(framework python3 "$root/tests/gpu/frameworks.py")
gpuguard_add_test(NAME python-torch COMMAND env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True \${framework} torch)
gpuguard_add_test(NAME python-cupy COMMAND \${framework} cupy)
gpuguard_add_test(NAME python-cupy-async COMMAND \${framework} cupy-async)
gpuguard_add_test(NAME python-jax COMMAND \${framework} jax GPU_MEMORY 4GiB POOL)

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
ctest --test-dir build -j8 --timeout 60 -E '^beside' -V >log || failed=1
ctest --test-dir build --timeout 20 --output-on-failure -R '^beside' >output || failed=1
grep -hE 'Test +#.*\*\*\*|tests passed|WRONG|returned|capture ends|gpuguard:' log output || true
echo "$(grep -c ': ok .*NVML' log) steps agree with NVML"
"$gpuguard" budgets build >table
grep '^pool .*a pool' table || failed=1
{ GPUGUARD_ENFORCE=ON ctest --test-dir build -R greedy --output-on-failure || true; } |
  grep -m1 'out of memory' || failed=1

for name in python-{torch,cupy,cupy-async,jax}; do
  number=$(sed -n "s/.*Test *#\([0-9]*\): $name .*/\1/p" log)
  truth[$name]=$(sed -n "s/^$number: NVML showed //p" log)
done
for name in "${!truth[@]}"; do
  # The size in the third column, after the name and what was declared.
  measured=$(sed -nE "s/^$name  +(-|[^ ]+( [^ ]+)*)  +([0-9]+) MiB.*/\3/p" table)
  error=$((${measured:-0} - ${truth[$name]:-0}))
  verdict=ok
  if [[ -z $measured ]] || ((${error#-} > 64 && ${error#-} * 50 > measured)); then
    verdict=WRONG
    failed=1
  fi
  echo "$verdict $name: measured $measured MiB, NVML ${truth[$name]} MiB"
done
((failed == 0)) || cat table log output >&2
exit "$failed"
