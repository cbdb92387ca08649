# Open MPI: defects of OMPIO, which HDF5 and NetCDF also go through. `io=^ompio` selects ROMIO.

gpuguard_known_issue(
  ID openmpi-io-write-sieving
  IMPLEMENTATION openmpi
  VERSIONS 4.1.0...4.1.6 5.0.0...5.0.5
  USES io
  SYMPTOM "Collective writes with gaps rewrite the gaps without a lock, which can silently corrupt the file."
  FIXED_IN 4.1.7 5.0.6
  ENVIRONMENT OMPI_MCA_fbtl_posix_write_datasieving=0
  SOURCE https://github.com/open-mpi/ompi/issues/12718
)

gpuguard_known_issue(
  ID openmpi-io-read-sieving
  IMPLEMENTATION openmpi
  VERSIONS 4.1.0...4.1.4
  PROBE io-read-overlap
  USES io
  SYMPTOM "Collective reads of overlapping ranges can return wrong data."
  FIXED_IN 4.1.5
  ENVIRONMENT OMPI_MCA_fbtl_posix_read_datasieving=0
  SOURCE https://github.com/open-mpi/ompi/issues/10546
)

gpuguard_known_issue(
  ID openmpi-io-seek-end
  IMPLEMENTATION openmpi
  VERSIONS 4.0.2...4.1.7 5.0.0...5.0.6
  PROBE io-seek-end
  USES io
  SYMPTOM "MPI_SEEK_END stops a few MiB into a larger file."
  FIXED_IN 4.1.8 5.0.7
  WORKAROUND "Until then, find the end with MPI_File_get_size."
  ENVIRONMENT OMPI_MCA_io=^ompio
  SOURCE https://github.com/open-mpi/ompi/issues/12952
)

gpuguard_known_issue(
  ID openmpi-io-hdf5-corruption
  IMPLEMENTATION openmpi
  VERSIONS 2.0.0...3.0.3 3.1.0...3.1.3 4.0.0
  USES io
  SYMPTOM "Large or chunked parallel HDF5 writes crash or corrupt the file."
  FIXED_IN 3.0.4 3.1.4 4.0.1
  ENVIRONMENT OMPI_MCA_io=^ompio
  SOURCE https://github.com/open-mpi/ompi/issues/6285 https://github.com/openPMD/openPMD-api/issues/446
)

gpuguard_known_issue(
  ID openmpi-io-2g
  IMPLEMENTATION openmpi
  VERSIONS 2.0.0...3.0.4 3.1.0...3.1.4 4.0.0...4.0.2
  USES io
  SYMPTOM "A single read or write of more than 2 GB goes wrong."
  FIXED_IN 3.0.5 3.1.5 4.0.3
  ENVIRONMENT OMPI_MCA_io=^ompio
  SOURCE https://github.com/open-mpi/ompi/commit/a3e1ecc14b
)
