#[=======================================================================[.rst:
GpuGuardMpi
-----------

.. command:: gpuguard_check_mpi

  .. code-block:: cmake

    gpuguard_check_mpi([USES <feature>...])

  Identifies the library that ``FindMPI`` chose, launches two ranks with ``MPIEXEC_EXECUTABLE``,
  and applies the rules declared with :command:`gpuguard_known_issue`. The work is done at the end
  of configure, so the call may come before or after ``find_package(MPI)``. One of C, CXX and
  Fortran must be enabled.

  ``USES <feature>...``
    What the project asks of MPI. A defect of a listed feature, or one that any program may meet,
    is a warning; the others are notes. Several calls add up. A call without ``USES`` counts as
    ``USES gpu-buffers`` in a project that uses CUDA.

    ==================  ==========================================================
    ``host-buffers``    Nothing special: for a CUDA project that stages its data
    ``gpu-buffers``     Device pointers passed to MPI
    ``io``              MPI-IO, also through HDF5 or NetCDF
    ``rma``             One-sided communication
    ``threads``         ``MPI_THREAD_MULTIPLE``
    ``fortran``         The Fortran bindings
    ``datatypes``       Derived datatypes
    ``topologies``      Process topologies and neighbourhood collectives
    ``persistent``      Persistent requests
    ``large-messages``  Messages of 2 GiB or more
    ==================  ==========================================================

  ``docs/mpi.md`` lists the findings and the facts in the report.
#]=======================================================================]

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/detail/core.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/GpuGuardKnownIssue.cmake")

cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.4)

include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/locate.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/program.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/identify.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/launch.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/launcher.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/rules.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/check.cmake")

function(gpuguard_check_mpi)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" USES)
  _gpuguard_check_arguments(gpuguard_check_mpi "gpuguard_check_mpi(USES gpu-buffers io)")
  _gpuguard_mpi_check_words(gpuguard_check_mpi USES)
  _gpuguard_enabled(enabled)
  if(NOT enabled)
    return()
  endif()

  if("${arg_USES}" STREQUAL "")
    set_property(GLOBAL PROPERTY _GPUGUARD_MPI_INFER_USES ON)
  else()
    set_property(GLOBAL APPEND PROPERTY _GPUGUARD_MPI_USES ${arg_USES})
  endif()
  cmake_language(DEFER CALL _gpuguard_mpi_inspect_visible)
  _gpuguard_at_end(_gpuguard_mpi_finish)
endfunction()

cmake_policy(POP)
