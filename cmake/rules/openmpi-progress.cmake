# Open MPI: hangs and crashes.

# From the releases that Spack patches; earlier ones may have it too.
gpuguard_known_issue(
  ID openmpi-vader-fastbox
  IMPLEMENTATION openmpi
  VERSIONS 2.1.3...2.1.5 3.0.1...3.0.2 3.1.0...3.1.2
  SYMPTOM "A race in the shared-memory transport now and then crashes a rank or loses a message."
  FIXED_IN 2.1.6 3.0.3 3.1.3
  ENVIRONMENT OMPI_MCA_btl=^vader
  SOURCE https://github.com/open-mpi/ompi/issues/5375 https://github.com/open-mpi/ompi/issues/5638
)

# A note, because it takes a transport under pressure.
gpuguard_known_issue(
  ID openmpi-ob1-pending-ack
  IMPLEMENTATION openmpi
  VERSIONS 5.0.0...5.0.8
  SEVERITY note
  SYMPTOM "When the transport runs short of buffers, a queued acknowledgement can overrun memory or be cut short."
  FIXED_IN 5.0.9
  WORKAROUND "Until then, try OMPI_MCA_pml=ucx in a build that has UCX."
  SOURCE https://github.com/open-mpi/ompi/pull/13409
)

# The first affected release is not established.
gpuguard_known_issue(
  ID openmpi-ob1-incast-hang
  IMPLEMENTATION openmpi
  VERSIONS ...5.0.10
  SEVERITY note
  SYMPTOM "When many ranks send large messages to one over shared memory, the senders can stay in MPI_Waitall."
  WORKAROUND "Choose another transport with OMPI_MCA_btl."
  SOURCE https://github.com/open-mpi/ompi/issues/12979
)

# The faulty code is in all of these, but is not known to hang in each.
gpuguard_known_issue(
  ID openmpi-dist-graph-hang
  IMPLEMENTATION openmpi
  VERSIONS 1.10.0...5.0.10
  USES topologies
  SEVERITY note
  SYMPTOM "Repeated calls of MPI_Dist_graph_create can deadlock."
  WORKAROUND "Use MPI_Dist_graph_create_adjacent."
  SOURCE https://github.com/open-mpi/ompi/issues/13918
)

gpuguard_known_issue(
  ID openmpi-arm-thread-multiple
  IMPLEMENTATION openmpi
  VERSIONS ...5.0.10
  WHEN arm64
  USES threads
  SYMPTOM "On arm64, MPI_THREAD_MULTIPLE can lose a wake-up and deadlock."
  WORKAROUND "Ask for a lower thread level."
  SOURCE https://github.com/open-mpi/ompi/commit/d054029e8a https://github.com/open-mpi/ompi/commit/b9049a8cec
)

# A note, because it takes RMA, threads and a network with no other component.
gpuguard_known_issue(
  ID openmpi-rma-pt2pt-threads
  IMPLEMENTATION openmpi
  VERSIONS 2.1.4...2.1.6 3.0.2...3.0.6 3.1.1...<5.0.0
  USES rma
  SEVERITY note
  SYMPTOM "Under MPI_THREAD_MULTIPLE, creating a window fails with MPI_ERR_WIN where pt2pt is the only one-sided component."
  WORKAROUND "Ask for MPI_THREAD_SERIALIZED."
  SOURCE https://github.com/open-mpi/ompi/pull/5200
)
