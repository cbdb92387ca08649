# Lets a test start seven ranks in a two-core container, as root, beside other tests. These are a
# project's own decisions, so GpuGuard does not make them. Open MPI 4 reads the OMPI_ variables,
# Open MPI 5 those and the PRTE_ ones, and MPICH needs none.
function(fft_set_mpi_environment test)
  # Launchers that start together race to create a shared session directory.
  set(session "${CMAKE_CURRENT_BINARY_DIR}/mpi/${test}")
  file(MAKE_DIRECTORY "${session}")
  set_property(
    TEST ${test}
    APPEND
    PROPERTY
      ENVIRONMENT
        "OMPI_MCA_orte_tmpdir_base=${session}"
        "PRTE_MCA_prte_tmpdir_base=${session}"
        OMPI_ALLOW_RUN_AS_ROOT=1
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        OMPI_MCA_rmaps_base_oversubscribe=1
        PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
        # Each launcher would bind its first rank to the same core.
        OMPI_MCA_hwloc_base_binding_policy=none
        PRTE_MCA_hwloc_default_binding_policy=none
        OMPI_MCA_mpi_yield_when_idle=1
        # Containers often forbid one process to read another's memory.
        OMPI_MCA_btl_vader_single_copy_mechanism=none
        # hwloc's OpenGL plug-in tries to connect to X displays, and can hang there.
        HWLOC_COMPONENTS=-gl
  )

  # Open MPI 4 will not start without a remote shell, though it uses none on one machine.
  find_program(FFT_REMOTE_SHELL NAMES ssh rsh)
  mark_as_advanced(FFT_REMOTE_SHELL)
  if(NOT FFT_REMOTE_SHELL)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT OMPI_MCA_plm_rsh_agent=false)
  endif()
endfunction()
