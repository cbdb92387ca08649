# Known defects of Cray MPICH.

# No range is established.
gpuguard_known_issue(
  ID cray-mpich-cuda-async-buffers
  IMPLEMENTATION cray-mpich
  VERSIONS all
  USES memory-pools
  SEVERITY note
  SYMPTOM "Users of some releases report that cuIpcGetMemHandle fails when a buffer from cudaMallocAsync is sent."
  WORKAROUND "Allocate MPI buffers with cudaMalloc; in Kokkos, set Kokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC=OFF."
  SOURCE https://github.com/kokkos/kokkos/pull/7353
)
