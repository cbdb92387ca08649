#!/usr/bin/env bash
# Checks REQUIRES, DEVICE_HEAP, the driver's diagnoses and the cuFFT figure on a real GPU.
#
# Usage: tests/gpu/probes.sh [cmake option...]
# Needs nvcc, cuFFT, nvidia-smi and an idle GPU of architecture 70 or newer on Linux; exits with 77
# if there is no GPU.
set -uo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
if ! capabilities=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null); then
  echo "probes: nvidia-smi finds no GPU" >&2
  exit 77
fi
export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0
gpu=$(head -n 1 <<<"$capabilities" | tr -d ' .')
unset CUDAARCHS "${!GPUGUARD_@}"

work=$(mktemp -d)
extra=("$@")

# The functions below work on the build tree $build.
configure() {
  cmake -Werror=dev -S "$root/fixtures/cuda-needs" -B "$build" \
    "-DCMAKE_CUDA_ARCHITECTURES=$gpu" "${extra[@]}" "$@" >>"$build.log" 2>&1
}
report() { cat "$build/gpuguard/report.json"; }
has() { grep -qE "$1" "$build/gpuguard/report.json"; }
verdict() { has "\"$1\": \{\"result\": \"$2\""; }
warns() { has "\"id\": \"$1\", \"severity\": \"warning\".*${2:-}"; }
quiet_about() { ! has "\"id\": \"$1\""; }

heap_of_16_mib_warns() {
  local call
  configure "-DNEEDS=DEVICE_HEAP 16MiB" && warns cuda-device-heap "the device heap is 8 MiB" || return
  cmake --build "$build" >>"$build.log" 2>&1 || return
  "$build/heap" 16
  (($? == 1)) || return
  call=$(report | grep -oE 'cudaDeviceSetLimit\([^)]*\)')
  echo "after $call:"
  printf '#define CURE %s\n#include "%s"\n' "$call" "$root/fixtures/cuda-needs/heap.cu" >"$build/cured.cu"
  nvcc "-arch=sm_$gpu" "$build/cured.cu" -o "$build/cured" && "$build/cured" 16
}

heap_of_1_mib_passes() {
  configure "-DNEEDS=DEVICE_HEAP 1MiB" && verdict cuda-device-heap pass &&
    quiet_about cuda-device-heap && cmake --build "$build" >>"$build.log" 2>&1 && "$build/heap" 1
}

what_the_card_has_passes() {
  configure "-DNEEDS=REQUIRES managed-memory concurrent-managed-access memory-pools sm_$gpu" &&
    verdict cuda-capabilities pass && verdict cuda pass && quiet_about cuda-capability-missing
}

sm_999_fails() {
  configure "-DNEEDS=REQUIRES sm_999" && warns cuda-capability-missing sm_999
}

peer_access_on_one_gpu_fails() {
  configure "-DNEEDS=REQUIRES peer-access" && warns cuda-capability-missing "only visible GPU"
}

an_empty_mask_is_unknown() {
  CUDA_VISIBLE_DEVICES='' configure && verdict cuda unknown && has "empty mask"
}

a_stub_before_the_driver_warns() {
  local stub
  stub=$(find "$(dirname "$(realpath "$(command -v nvcc)")")/.." -path '*/stubs/libcuda.so' | head -n 1)
  if [[ -z $stub ]]; then
    echo "not tried: this toolkit has no stub"
    return
  fi
  mkdir -p "$work/stubs" && ln -s "$stub" "$work/stubs/libcuda.so.1"
  LD_LIBRARY_PATH=$work/stubs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} configure &&
    warns cuda-driver-stub "hides the working"
}

# A given context size keeps the probe from running while the other cases use the GPU.
prepare_cufft() {
  GPUGUARD_CONTEXT_MEMORY=1GiB configure -DWITH_CUFFT=ON &&
    cmake --build "$build" --target transform >>"$build.log" 2>&1
}

cufft_is_measured() {
  local cost seen
  configure || return
  has "in use by others" && sleep 2 && configure
  cat "$build/gpuguard/probes/cuda_cufft.log"
  cost=$(report | sed -n "s/.*\"cuda_context_costs\": \"$gpu:\([0-9]*\)\".*/\1/p")
  seen=$("$build/transform") || return
  echo "the probe: ${cost:-no figure} MiB; a real program, by cudaMemGetInfo: $seen MiB"
  [[ -n $cost ]] && ((cost - seen <= 64 && seen - cost <= 64))
}

try_case() {
  local build=$work/$1 result=ok
  "$1" >"$build.seen" 2>&1 || result=WRONG
  {
    echo "$result $1"
    report | grep -E '"(cuda[-a-z]*|cufft-start-up)": \{|"id":'
    sed 's/^/    /' "$build.seen"
    [[ $result == ok ]] || tail -n 20 "$build.log"
  } >"$build.row" 2>&1
}

cases=(heap_of_16_mib_warns heap_of_1_mib_passes what_the_card_has_passes sm_999_fails
  peer_access_on_one_gpu_fails an_empty_mask_is_unknown a_stub_before_the_driver_warns)
for name in "${cases[@]}"; do try_case "$name" & done
build=$work/cufft_is_measured prepare_cufft &
wait
cases+=(cufft_is_measured)
try_case cufft_is_measured

grep -v '^$' "$work/what_the_card_has_passes/gpuguard/probes/cuda_devices.log"
wrong=0
for name in "${cases[@]}"; do
  cat "$work/$name.row"
  grep -q '^ok ' "$work/$name.row" || wrong=$((wrong + 1))
done
echo "$((${#cases[@]} - wrong)) of ${#cases[@]} hold, in $SECONDS s"
if ((wrong > 0)); then
  echo "Logs and build trees are in $work" >&2
  exit 1
fi
rm -rf "$work"
