# Known defects of Open MPI. GpuGuardKnownIssue.cmake explains the arguments.

gpuguard_known_issue(
  ID openmpi-cuda-finalize-sleep
  IMPLEMENTATION openmpi
  VERSIONS 2.0.0...<3.1.0
  WHEN cuda-aware
  USES gpu-buffers
  SYMPTOM
    "After ranks on one node have exchanged device buffers, MPI_Finalize sleeps 20 s for each CUDA IPC handle that fails to close, so tests seem to hang."
  FIXED_IN 3.1.0
  ENVIRONMENT OMPI_MCA_btl_smcuda_use_cuda_ipc=0
  SOURCE https://github.com/open-mpi/ompi/issues/3244
)

gpuguard_known_issue(
  ID openmpi-unsigned-long-minmax
  IMPLEMENTATION openmpi
  VERSIONS 4.0.7 4.1.2...4.1.4
  PROBE unsigned-long-minmax
  SYMPTOM
    "MPI_MIN and MPI_MAX compare MPI_UNSIGNED_LONG as signed, so a value with the top bit set, such as SIZE_MAX, silently gives a wrong result."
  FIXED_IN 4.1.5
  WORKAROUND "Until then, reduce such values as MPI_UINT64_T."
  SOURCE https://github.com/open-mpi/ompi/issues/10525 https://github.com/open-mpi/ompi/issues/10648
)
