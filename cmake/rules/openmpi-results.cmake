# Open MPI: wrong results with host buffers. GpuGuardKnownIssue.cmake explains the arguments.

gpuguard_known_issue(
  ID openmpi-unsigned-long-minmax
  IMPLEMENTATION openmpi
  VERSIONS 4.0.7 4.1.2...4.1.4
  PROBE unsigned-long-minmax
  SYMPTOM "MPI_MIN and MPI_MAX compare MPI_UNSIGNED_LONG as signed, so a value with the top bit set, such as SIZE_MAX, silently gives a wrong result."
  FIXED_IN 4.1.5
  WORKAROUND "Until then, reduce such values as MPI_UINT64_T."
  SOURCE https://github.com/open-mpi/ompi/issues/10525 https://github.com/open-mpi/ompi/issues/10648
)

gpuguard_known_issue(
  ID openmpi-alltoallv-in-place
  IMPLEMENTATION openmpi
  VERSIONS 4.1.2
  PROBE alltoallv-in-place
  SYMPTOM "MPI_Alltoallv with MPI_IN_PLACE silently delivers wrong data when a rank keeps nothing for itself."
  FIXED_IN 4.1.3
  WORKAROUND "Until then, pass a separate send buffer."
  SOURCE https://github.com/open-mpi/ompi/pull/10073
)

gpuguard_known_issue(
  ID openmpi-split-type-key
  IMPLEMENTATION openmpi
  VERSIONS 2.1.0...4.0.5 4.1.0...4.1.1
  PROBE split-type-key
  SYMPTOM "MPI_Comm_split_type can ignore its key, which changes node-local ranks and so the GPU that each rank picks."
  FIXED_IN 4.0.6 4.1.2
  WORKAROUND "Until then, reorder the result with MPI_Comm_split."
  SOURCE https://github.com/open-mpi/ompi/issues/8854
)

gpuguard_known_issue(
  ID openmpi-neighbor-periodic
  IMPLEMENTATION openmpi
  VERSIONS ...3.0.5 3.1.0...3.1.5 4.0.0...4.0.2
  PROBE neighbor-periodic
  USES topologies
  SYMPTOM "MPI_Neighbor_alltoall swaps the two halos of a periodic dimension of size 1 or 2."
  FIXED_IN 3.0.6 3.1.6 4.0.3
  WORKAROUND "Until then, exchange halos point to point."
  SOURCE https://github.com/open-mpi/ompi/commit/21221eb70a
)

gpuguard_known_issue(
  ID openmpi-ineighbor-periodic
  IMPLEMENTATION openmpi
  VERSIONS 3.1.0...5.0.11
  PROBE ineighbor-periodic
  USES topologies
  SYMPTOM "MPI_Ineighbor_alltoall swaps the two halos of a periodic dimension of size 1 or 2."
  WORKAROUND "Use the blocking form, or exchange halos point to point."
  SOURCE https://github.com/open-mpi/ompi/issues/14430
)

gpuguard_known_issue(
  ID openmpi-bsend-init-stale
  IMPLEMENTATION openmpi
  VERSIONS ...5.0.10
  PROBE bsend-init-stale
  USES persistent
  SYMPTOM "A restarted MPI_Bsend_init request of a large message does not send the buffer's new contents."
  FIXED_IN 5.0.11
  WORKAROUND "Until then, use MPI_Send_init, or OMPI_MCA_pml=ucx in a build that has UCX."
  SOURCE https://github.com/open-mpi/ompi/pull/14210
)

gpuguard_known_issue(
  ID openmpi-testall-hides-errors
  IMPLEMENTATION openmpi
  VERSIONS 5.0.10
  PROBE testall-hides-errors
  SYMPTOM "MPI_Testall with an array of statuses reports success for a request that failed."
  FIXED_IN 5.0.11
  WORKAROUND "Until then, use MPI_Waitall or MPI_STATUSES_IGNORE."
  SOURCE https://github.com/open-mpi/ompi/issues/13967
)

gpuguard_known_issue(
  ID openmpi-fortran-get-status
  IMPLEMENTATION openmpi
  VERSIONS ...4.1.8 5.0.0...5.0.9
  PROBE fortran-get-status
  USES fortran
  SYMPTOM "In Fortran, MPI_Request_get_status with MPI_STATUS_IGNORE never reports completion, so a polling loop never ends."
  FIXED_IN 5.0.10
  WORKAROUND "Until then, pass a real status."
  SOURCE https://github.com/open-mpi/ompi/issues/13671
)

gpuguard_known_issue(
  ID openmpi-sendrecv-replace-2g
  IMPLEMENTATION openmpi
  VERSIONS ...4.0.5 4.1.0...4.1.1
  USES large-messages
  SYMPTOM "MPI_Sendrecv_replace of 2 GiB or more fails or is silently cut short."
  FIXED_IN 4.0.6 4.1.2
  WORKAROUND "Until then, use MPI_Sendrecv."
  SOURCE https://github.com/open-mpi/ompi/issues/8862
)

# Earlier releases may have it too.
gpuguard_known_issue(
  ID openmpi-datatype-4g
  IMPLEMENTATION openmpi
  VERSIONS 4.0.2
  USES large-messages
  SYMPTOM "The size of a message over 4 GB overflows in the datatype engine."
  FIXED_IN 4.0.3
  WORKAROUND "Until then, split the message."
  SOURCE https://github.com/open-mpi/ompi/issues/7147
)

# From the release it was reported on; earlier ones may have it too.
gpuguard_known_issue(
  ID openmpi-partial-unpack
  IMPLEMENTATION openmpi
  VERSIONS 4.0.4...4.0.5 4.1.0
  USES datatypes
  SYMPTOM "Large messages of derived datatypes can arrive corrupted, as seen between nodes over UCX."
  FIXED_IN 4.0.6 4.1.1
  WORKAROUND "One site avoided it with UCX_TLS=sm,tcp,ud."
  SOURCE https://github.com/open-mpi/ompi/issues/8442
)

# Seen on one platform only.
gpuguard_known_issue(
  ID openmpi-shmat-hooks
  IMPLEMENTATION openmpi
  VERSIONS ...4.0.3
  SEVERITY note
  SYMPTOM "The memory hooks miss shmat and shmdt, which gave wrong answers on RHEL 8.1 for ppc64le."
  FIXED_IN 4.0.4
  SOURCE https://github.com/open-mpi/ompi/pull/7778
)

# The first affected release is not established.
gpuguard_known_issue(
  ID openmpi-rma-get-accumulate
  IMPLEMENTATION openmpi
  VERSIONS 4.1.1...4.1.4
  USES rma
  SEVERITY note
  SYMPTOM "The rdma one-sided component unpacks the result of MPI_Get_accumulate wrongly."
  FIXED_IN 4.1.5
  WORKAROUND "Until then, try OMPI_MCA_osc=^rdma."
  SOURCE https://github.com/open-mpi/ompi/commit/58ac9692d3
)
