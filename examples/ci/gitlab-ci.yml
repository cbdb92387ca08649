# Copy into .gitlab-ci.yml. It guards the project with no edit to its CMake files.
gpu-tests:
  # A runner with a GPU, the project's tools and GpuGuard. Containers that share a GPU must each
  # mount the host's /tmp/gpuguard-state.
  tags: [gpu]
  variables:
    GpuGuard_ROOT: /usr # where the .deb installs; or the unpacked .tar.gz
    GPUGUARD_STRICT: "ON" # warnings stop configure, and a missing GPU fails instead of skipping
    # To accept a warning, list its id. Debian 12's Open MPI 4.1.4 really has this defect, which
    # matters only to MPI_MIN and MPI_MAX of MPI_UNSIGNED_LONG values with the top bit set.
    # GPUGUARD_IGNORE: openmpi-unsigned-long-minmax
  script:
    - >-
      cmake -B build
      -DCMAKE_PROJECT_INCLUDE_BEFORE="$GpuGuard_ROOT/share/gpuguard/cmake/Modules/GpuGuardInject.cmake"
    - cmake --build build --parallel "$(nproc)"
    # Tests share the GPU with no sizes given. A committed gpuguard-budgets.txt spares most reruns.
    - ctest --test-dir build --parallel 16 --output-on-failure --no-tests=error --output-junit junit.xml
  after_script:
    - '"$GpuGuard_ROOT/bin/gpuguard" report build'
  artifacts:
    when: always
    paths: [build/gpuguard/report.*]
    reports:
      junit: build/junit.xml
