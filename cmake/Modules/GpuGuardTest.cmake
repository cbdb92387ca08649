#[=======================================================================[.rst:
GpuGuardTest
------------

Guards tests, so that under ``ctest -j`` they share the GPUs and keep their serial verdicts.

.. command:: gpuguard_add_test

  .. code-block:: cmake

    gpuguard_add_test(NAME <name> COMMAND <program> [<argument>...]
                      [WORKING_DIRECTORY <dir>] [MPIEXEC_FLAGS <flag>...] <needs>)

  Adds a test, as ``add_test`` does. ``RANKS`` puts FindMPI's launcher in front of the command.
  The command ends at the next keyword.

.. command:: gpuguard_set_test_needs

  .. code-block:: cmake

    gpuguard_set_test_needs({TESTS <name>... | MATCHING <regex>} <needs>)

  Declares the needs of tests that ``add_test`` makes or that are discovered, anywhere in the
  build, before or after this call. Declarations combine need by need: ``TESTS`` wins over
  ``gpuguard_add_test``, which wins over ``MATCHING``; among equals, the later one wins.

Every need is optional; with none, a test is only guarded. ``<needs>`` are:

``RANKS <n>``
  Processes, each with its own CUDA context. Default: what the command's MPI launcher starts.
``GPU_MEMORY <size>``
  What one rank allocates on each device that it uses: ``512MiB``, ``1.5G``. A percentage is that
  part of each device for the whole test, contexts included. The test's claim starts at this size;
  without it, at its budget or estimate, or empty. Either way it grows as the test allocates.
``POOL``
  Beside ``GPU_MEMORY``, for a test that sizes itself by the card, as AMReX, JAX and RMM do. It is
  shown a card of that size for each rank, total and free, and is refused more.
``GPUS <n>``
  Distinct devices, which are all that the test sees. If ``mpiexec`` starts at least as many ranks,
  they are dealt over the devices, and each sees its own. Without it, the test sees every device.
``EXCLUSIVE``
  No other test shares its devices.
``NO_GPU``
  The test uses no GPU.
``REQUIRES <capability>...``
  The test is skipped without ``managed-memory``, ``concurrent-managed-access``, ``peer-access``,
  ``memory-pools``, or a minimum architecture such as ``sm_80``.
``NO_MPS``
  The test runs outside MPS, for example because it faults on purpose.
``NO_RERUN``
  The test is never stopped or run a second time, for example because it changes its input. While
  its size is unknown, it runs alone.

Every test that is declared, budgeted, measured or linked to use a GPU has the label ``gpu``, for
``ctest -L '^gpu$'`` and ``-LE``. ``docs/tests.md`` has examples.
#]=======================================================================]

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/detail/core.cmake")

cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.4)

include("${CMAKE_CURRENT_LIST_DIR}/detail/ctest/needs.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/ctest/companion.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/ctest/expectations.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/ctest/hook.cmake")

function(gpuguard_add_test)
  set(command gpuguard_add_test)
  set(example "gpuguard_add_test(NAME fft COMMAND fft_test --size 64 RANKS 4 GPU_MEMORY 512MiB)")
  _gpuguard_parse_test_arguments(${ARGC} "NAME;WORKING_DIRECTORY" "COMMAND;MPIEXEC_FLAGS")
  _gpuguard_check_arguments(${command} "${example}" REQUIRED NAME COMMAND)
  _gpuguard_read_needs(needs ranks)

  # Arguments are passed on by reference to ARGV<n>, since a list cannot hold `;`, `[` or "".
  list(POP_FRONT arg_COMMAND first)
  set(program "${ARGV${first}}")
  set(code [["${program}"]])
  if(NOT ranks STREQUAL "")
    if(NOT MPIEXEC_EXECUTABLE)
      _gpuguard_bad_input(
        ${command}
        "RANKS needs an MPI launcher, and MPIEXEC_EXECUTABLE is not set."
        "find_package(MPI REQUIRED)   # before ${command}, or -DMPIEXEC_EXECUTABLE=<path>"
      )
    endif()
    _gpuguard_launched_program(emulator program)
    _gpuguard_references(flags ${arg_MPIEXEC_FLAGS})
    if(DEFINED arg_MPIEXEC_FLAGS)
      string(JOIN " " all_flags ${MPIEXEC_PREFLAGS})
      foreach(index IN LISTS arg_MPIEXEC_FLAGS)
        string(APPEND all_flags " ${ARGV${index}}")
      endforeach()
      set_property(GLOBAL APPEND PROPERTY _GPUGUARD_LAUNCHER_FLAGS "${all_flags}")
    endif()
    if(NOT MPIEXEC_NUMPROC_FLAG)
      set(MPIEXEC_NUMPROC_FLAG -n)
    endif()
    string(
      CONCAT code
      [[${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS} ]]
      "${flags}"
      [[ ${emulator} "${program}" ${MPIEXEC_POSTFLAGS}]]
    )
  elseif(DEFINED arg_MPIEXEC_FLAGS)
    _gpuguard_bad_input(${command} "MPIEXEC_FLAGS has no effect without RANKS." "${example}")
  endif()
  _gpuguard_references(arguments ${arg_COMMAND})
  if(DEFINED arg_WORKING_DIRECTORY)
    string(APPEND arguments [[ WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}"]])
  endif()
  cmake_language(EVAL CODE "add_test(NAME \"\${arg_NAME}\" COMMAND ${code} ${arguments})")
  if(NOT ranks STREQUAL "")
    set_tests_properties("${arg_NAME}" PROPERTIES PROCESSORS ${ranks})
  endif()
  _gpuguard_declare(added "${arg_NAME}" "${needs}")
  # Before policy CMP0110, a name with odd characters is written with its own brackets or quotes.
  if(arg_NAME MATCHES "^\\[=*\\[(.*[^=])\\]=*\\]$" OR arg_NAME MATCHES "^\"(.*)\"$")
    _gpuguard_declare(added "${CMAKE_MATCH_1}" "${needs}")
  endif()
endfunction()

function(gpuguard_set_test_needs)
  set(command gpuguard_set_test_needs)
  set(example "gpuguard_set_test_needs(TESTS fft2d fft3d GPU_MEMORY 1GiB)   # or MATCHING \"^fft\"")
  _gpuguard_parse_test_arguments(${ARGC} MATCHING TESTS)
  _gpuguard_check_arguments(${command} "${example}")
  _gpuguard_read_needs(needs ranks)
  if(DEFINED arg_TESTS AND NOT DEFINED arg_MATCHING)
    foreach(index IN LISTS arg_TESTS)
      _gpuguard_declare(name "${ARGV${index}}" "${needs}")
    endforeach()
  elseif(DEFINED arg_MATCHING AND NOT DEFINED arg_TESTS)
    _gpuguard_check_pattern("${arg_MATCHING}")
    _gpuguard_declare(pattern "${arg_MATCHING}" "${needs}")
  else()
    _gpuguard_bad_input(${command} "give either TESTS or MATCHING." "${example}")
  endif()
endfunction()

cmake_policy(POP)
