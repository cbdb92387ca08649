# Copy to .github/workflows/gpu.yml. It guards the project with no edit to its CMake files.
name: GPU tests

# Not pull_request, which would run code from forks on your own machine.
on: [push, workflow_dispatch]

permissions:
  contents: read

jobs:
  test:
    # A runner with a GPU, the project's tools and GpuGuard. Runners on one machine share its GPUs.
    runs-on: [self-hosted, linux]
    env:
      GpuGuard_ROOT: /usr # where the .deb installs; or the unpacked .tar.gz
      GPUGUARD_STRICT: "ON" # warnings stop configure, and a missing GPU fails instead of skipping
      # To accept a warning, list its id. Debian 12's Open MPI 4.1.4 really has this defect, which
      # matters only to MPI_MIN and MPI_MAX of MPI_UNSIGNED_LONG values with the top bit set.
      # GPUGUARD_IGNORE: openmpi-unsigned-long-minmax
    steps:
      - uses: actions/checkout@v4
      - name: Configure
        run: >-
          cmake -B build
          -DCMAKE_PROJECT_INCLUDE_BEFORE="$GpuGuard_ROOT/share/gpuguard/cmake/Modules/GpuGuardInject.cmake"
      - name: Build
        run: cmake --build build --parallel "$(nproc)"
      # Tests share the GPU with no sizes given. A committed gpuguard-budgets.txt spares most reruns.
      - name: Test
        run: ctest --test-dir build --parallel 16 --output-on-failure --no-tests=error
      - name: Report
        if: ${{ !cancelled() }}
        continue-on-error: true # there is no run to report if the build failed
        run: '"$GpuGuard_ROOT/bin/gpuguard" report build'
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gpuguard-report
          path: build/gpuguard/report.*
