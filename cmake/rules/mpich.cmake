# Known defects of MPICH. GpuGuardKnownIssue.cmake explains the arguments.

gpuguard_known_issue(
  ID mpich-unsigned-minmax
  IMPLEMENTATION mpich
  VERSIONS 4.0...4.0.2
  PROBE unsigned-long-minmax
  WHEN yaksa
  SYMPTOM "MPI_MIN and MPI_MAX compare unsigned integers as signed, so a value with the top bit set silently gives a wrong result."
  FIXED_IN 4.0.3
  ENVIRONMENT MPIR_CVAR_ENABLE_YAKSA_REDUCTION=0
  SOURCE https://github.com/pmodels/mpich/issues/6083
)

gpuguard_known_issue(
  ID mpich-many-datatypes
  IMPLEMENTATION mpich
  VERSIONS 4.0...4.0.3
  WHEN yaksa
  USES datatypes io
  SYMPTOM "A program with more than 512 derived datatypes crashes; parallel HDF5 can be one."
  FIXED_IN 4.1
  SOURCE https://github.com/pmodels/mpich/issues/6341
)

gpuguard_known_issue(
  ID mpich-indexed-datatypes
  IMPLEMENTATION mpich
  VERSIONS 3.4...3.4.3
  WHEN yaksa
  USES datatypes
  SYMPTOM "Some indexed datatypes are taken for contiguous ones, which delivers wrong data."
  FIXED_IN 4.0
  WORKAROUND "Until then, build MPICH with the dataloop datatype engine."
  SOURCE https://github.com/pmodels/mpich/issues/5391
)

gpuguard_known_issue(
  ID mpich-neighbor-periodic
  IMPLEMENTATION mpich
  VERSIONS ...3.3.2
  PROBE neighbor-periodic
  USES topologies
  SYMPTOM "MPI_Neighbor_alltoall swaps the two halos of a periodic dimension of size 1 or 2."
  FIXED_IN 3.4
  WORKAROUND "Until then, exchange halos point to point."
  SOURCE https://github.com/pmodels/mpich/issues/4061
)

# The releases that were seen to fail and to pass; the probe tells for the others.
gpuguard_known_issue(
  ID mpich-ineighbor-periodic
  IMPLEMENTATION mpich
  VERSIONS 3.2.1
  PROBE ineighbor-periodic
  USES topologies
  SYMPTOM "MPI_Ineighbor_alltoall swaps the two halos of a periodic dimension of size 1 or 2."
  FIXED_IN 3.4.3
  WORKAROUND "Until then, exchange halos point to point."
  SOURCE https://github.com/pmodels/mpich/issues/4061
)

gpuguard_known_issue(
  ID mpich-neighbor-vw-periodic
  IMPLEMENTATION mpich
  VERSIONS ...<4.1
  USES topologies
  SYMPTOM "MPI_Neighbor_alltoallv and MPI_Neighbor_alltoallw swap the two halos of a periodic dimension of size 1 or 2."
  FIXED_IN 4.1
  WORKAROUND "Until then, exchange halos point to point."
  SOURCE https://github.com/pmodels/mpich/commit/2e4b922e79
)

# The first affected release is not established.
gpuguard_known_issue(
  ID mpich-gpu-stale-ipc
  IMPLEMENTATION mpich
  VERSIONS ...4.3.0
  WHEN cuda-aware
  USES gpu-buffers
  SEVERITY note
  SYMPTOM "If the link order hides cudaFree from MPICH, it reuses stale IPC handles: wrong data, or gpu_ipc_handle_map failed."
  FIXED_IN 4.3.1
  SOURCE https://github.com/pmodels/mpich/issues/7304
)

# The first affected release is not established.
gpuguard_known_issue(
  ID mpich-gpu-absent-crash
  IMPLEMENTATION mpich
  VERSIONS ...4.3.1
  WHEN cuda-aware
  SEVERITY note
  SYMPTOM "A build with GPU support can crash on a host with no GPU."
  FIXED_IN 4.3.2
  WORKAROUND "On such a host, try MPIR_CVAR_ENABLE_GPU=0."
  SOURCE https://github.com/pmodels/mpich/blob/v4.3.2/CHANGES
)
