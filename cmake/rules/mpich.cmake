# Known defects of MPICH. GpuGuardKnownIssue.cmake explains the arguments.

# No VERSIONS: of 4.0 to 4.0.2, only builds with the yaksa engine have it, so the probe must tell.
gpuguard_known_issue(
  ID mpich-unsigned-minmax
  IMPLEMENTATION mpich
  PROBE unsigned-long-minmax
  SYMPTOM
    "MPI_MIN and MPI_MAX compare unsigned integers as signed, so a value with the top bit set silently gives a wrong result."
  FIXED_IN 4.0.3
  SOURCE https://github.com/pmodels/mpich/issues/6083
)
