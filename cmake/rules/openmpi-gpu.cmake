# Open MPI: defects of CUDA-aware builds.

gpuguard_known_issue(
  ID openmpi-cuda-finalize-sleep
  IMPLEMENTATION openmpi
  VERSIONS 2.0.0...<3.1.0
  WHEN cuda-aware
  USES gpu-buffers
  SYMPTOM "After ranks on one node have exchanged device buffers, MPI_Finalize sleeps 20 s for each CUDA IPC handle that fails to close, so tests seem to hang."
  FIXED_IN 3.1.0
  ENVIRONMENT OMPI_MCA_btl_smcuda_use_cuda_ipc=0
  SOURCE https://github.com/open-mpi/ompi/issues/3244
)

gpuguard_known_issue(
  ID openmpi-smcuda-sendi-crash
  IMPLEMENTATION openmpi
  VERSIONS 2.0.0...4.1.2
  WHEN cuda-aware
  SYMPTOM "Many small sends in flight can crash in mca_btl_smcuda_sendi, even on a host with no GPU."
  FIXED_IN 4.1.3
  WORKAROUND "A program that sends no device buffers can run with OMPI_MCA_btl=^smcuda."
  SOURCE https://github.com/open-mpi/ompi/issues/9638 https://github.com/open-mpi/ompi/issues/10031
)

gpuguard_known_issue(
  ID openmpi-smcuda-arm-barrier
  IMPLEMENTATION openmpi
  VERSIONS ...4.1.6 5.0.0...5.0.2
  WHEN cuda-aware arm64
  SYMPTOM "On arm64, the smcuda transport lacks a write barrier: runs now and then hang, crash or deliver wrong data."
  FIXED_IN 4.1.7 5.0.3
  WORKAROUND "Until then, run with OMPI_MCA_btl=^smcuda, and leave device buffers to UCX."
  SOURCE https://github.com/open-mpi/ompi/issues/12270
)

gpuguard_known_issue(
  ID openmpi-cuda-reduce-nonroot
  IMPLEMENTATION openmpi
  VERSIONS 1.10.0...4.1.3
  WHEN cuda-aware
  USES gpu-reductions
  SYMPTOM "MPI_Reduce copies a device receive buffer on ranks other than the root, where it must be ignored."
  FIXED_IN 4.1.4
  WORKAROUND "Until then, pass a null receive buffer on those ranks."
  SOURCE https://github.com/open-mpi/ompi/pull/10325
)

gpuguard_known_issue(
  ID openmpi-cuda-openib-async
  IMPLEMENTATION openmpi
  VERSIONS 1.10.0...2.1.5 3.0.0...3.0.2 3.1.0...3.1.2
  WHEN cuda-aware
  USES gpu-buffers
  SYMPTOM "Over the openib transport, device transfers above the GPUDirect RDMA limit hang or deliver wrong data."
  FIXED_IN 2.1.6 3.0.3 3.1.3
  ENVIRONMENT OMPI_MCA_btl_openib_cuda_async_recv=0
  SOURCE https://github.com/open-mpi/ompi/issues/3972
)

gpuguard_known_issue(
  ID openmpi-cuda-vmm-pool
  IMPLEMENTATION openmpi
  VERSIONS ...4.1.6 5.0.0...5.0.5
  WHEN cuda-aware
  USES memory-pools
  SYMPTOM "Memory from cuMemCreate or cudaMallocAsync is not properly recognised as device memory, which can crash a transfer."
  FIXED_IN 4.1.7 5.0.6
  WORKAROUND "Until then, allocate MPI buffers with cudaMalloc."
  SOURCE https://github.com/open-mpi/ompi/pull/12751 https://github.com/open-mpi/ompi/pull/12781
)

# No range is established.
gpuguard_known_issue(
  ID openmpi-cuda-async-ipc
  IMPLEMENTATION openmpi
  VERSIONS all
  WHEN cuda-aware
  USES memory-pools
  SEVERITY note
  SYMPTOM "Users of some releases report that cuIpcGetMemHandle fails when a buffer from cudaMallocAsync is sent within a node."
  ENVIRONMENT OMPI_MCA_btl_smcuda_use_cuda_ipc=0
  SOURCE https://github.com/kokkos/kokkos/issues/6450
)

gpuguard_known_issue(
  ID openmpi-cuda-reduce-local
  IMPLEMENTATION openmpi
  VERSIONS ...4.1.6 5.0.0...5.0.5
  WHEN cuda-aware
  USES gpu-reductions
  SYMPTOM "MPI_Reduce_local cannot take device buffers."
  FIXED_IN 4.1.7 5.0.6
  WORKAROUND "Until then, copy the operands to the host."
  SOURCE https://github.com/open-mpi/ompi/commit/c8eff467b6 https://github.com/open-mpi/ompi/commit/e3ad86eeba
)

gpuguard_known_issue(
  ID openmpi-cuda-zero-size
  IMPLEMENTATION openmpi
  VERSIONS 5.0.0...5.0.1
  WHEN cuda-aware
  USES gpu-buffers
  SYMPTOM "An empty message in a device buffer fails when it is sent to the same rank or by a persistent request."
  FIXED_IN 5.0.2
  WORKAROUND "Until then, skip empty messages."
  SOURCE https://github.com/open-mpi/ompi/commit/4e49b75c47
)

gpuguard_known_issue(
  ID openmpi-cuda-reduce-scatter
  IMPLEMENTATION openmpi
  VERSIONS 5.0.0...5.0.10
  WHEN cuda-aware
  USES gpu-reductions
  SYMPTOM "MPI_Reduce_scatter_block with MPI_IN_PLACE on device memory reads past its staging buffer, and can crash."
  WORKAROUND "Pass a separate send buffer."
  SOURCE https://github.com/open-mpi/ompi/pull/14249
)
