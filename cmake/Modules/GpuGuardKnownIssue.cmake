#[=======================================================================[.rst:
GpuGuardKnownIssue
------------------

.. command:: gpuguard_known_issue

  .. code-block:: cmake

    gpuguard_known_issue(
      ID <id>
      IMPLEMENTATION <openmpi|mpich|intel-mpi|mvapich|cray-mpich|ucx>
      [VERSIONS <range>...] [PROBE <probe>]
      [WHEN <trait>...] [USES <feature>...]
      [SEVERITY <note|warning|error>]
      SYMPTOM <text>
      [FIXED_IN <version>...] [WORKAROUND <text>] [ENVIRONMENT <name>=<value>...]
      SOURCE <reference>...
    )

  Declares a defect for :command:`gpuguard_check_mpi` to look for, before or after that call and in
  any directory. A rule needs ``VERSIONS`` or ``PROBE``, and one of ``FIXED_IN``, ``WORKAROUND`` and
  ``ENVIRONMENT``.

  ``ID``
    The finding's id: lower-case words joined by hyphens. The id of a shipped rule replaces it.
  ``IMPLEMENTATION``
    Whose version numbers the rule speaks of. A rule for ``mpich`` does not cover its derivatives.
    One for ``ucx`` applies to the UCX that the ranks of any MPI load.
  ``VERSIONS``
    The affected releases: ``4.0.7``, ``4.1.2...4.1.4`` (both ends included), ``2.0.0...<3.1.0``,
    ``...<4.0.6``, ``5.0.0...`` or ``all``. Missing components are zero, so ``4.1`` is 4.1.0 only.
  ``PROBE``
    A test of behaviour: ``unsigned-long-minmax``, ``alltoallv-in-place``, ``split-type-key``,
    ``neighbor-periodic``, ``ineighbor-periodic``, ``bsend-init-stale``, ``testall-hides-errors``;
    under ``USES io``, ``io-seek-end`` and ``io-read-overlap``; under ``USES fortran``,
    ``fortran-get-status``. Its answer outranks ``VERSIONS`` and ``WHEN`` both ways, because
    distributions backport fixes. They decide where it does not run.
  ``WHEN``
    Traits that the library's build must all have: ``cuda-aware``, ``arm64``, ``yaksa`` (MPICH's
    datatype engine). If one cannot be determined, the finding is a note.
  ``USES``
    The features of :command:`gpuguard_check_mpi` that meet the defect; any one is enough. Other
    projects get a note. Leave it out for a defect that any program may meet.
  ``SEVERITY``
    ``warning`` by default. ``error`` fails configure unless the id is in ``GPUGUARD_IGNORE``.
  ``SYMPTOM``
    What goes wrong, in full sentences.
  ``FIXED_IN``
    The first sound release of each series.
  ``WORKAROUND``, ``ENVIRONMENT``
    How to live with the defect: in words, and as variables to set when programs run.
    ``GPUGUARD_APPLY_WORKAROUNDS=ON`` gives tests the variables of each rule that applies. With that,
    or with the variables set already, a warning becomes a note.
  ``SOURCE``
    Where the defect is described, such as a URL or a ticket.
#]=======================================================================]

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/detail/core.cmake")

cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.4)

include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/vocabulary.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/detail/mpi/ranges.cmake")

function(gpuguard_known_issue)
  set(
    texts
    ID
    IMPLEMENTATION
    PROBE
    SEVERITY
    SYMPTOM
    WORKAROUND
  )
  set(
    lists
    VERSIONS
    WHEN
    USES
    FIXED_IN
    ENVIRONMENT
    SOURCE
  )
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "${texts}" "${lists}")
  # Shipped rules are read last, and give way. GpuGuard's own tests have checked their arguments.
  if(_gpuguard_reading_shipped_rules)
    get_property(replaced GLOBAL PROPERTY _GPUGUARD_RULE_${arg_ID} SET)
    if(replaced)
      return()
    endif()
  else()
    _gpuguard_check_rule_values()
    set(declaration "")
    foreach(field IN LISTS texts lists)
      string(APPEND declaration "${field} ${arg_${field}}\n")
    endforeach()
    get_property(earlier GLOBAL PROPERTY _GPUGUARD_RULE_${arg_ID})
    if("${earlier}" STREQUAL declaration)
      return()
    elseif(NOT "${earlier}" STREQUAL "")
      _gpuguard_bad_input(gpuguard_known_issue "ID '${arg_ID}' already names another rule." "ID ${arg_ID}-2")
    endif()
    set_property(GLOBAL PROPERTY _GPUGUARD_RULE_${arg_ID} "${declaration}")
  endif()
  set_property(GLOBAL APPEND PROPERTY _GPUGUARD_RULES ${arg_ID})
  foreach(field IN LISTS texts lists)
    set_property(GLOBAL PROPERTY _GPUGUARD_RULE_${arg_ID}_${field} "${arg_${field}}")
  endforeach()
endfunction()

# Rejects missing and malformed values among gpuguard_known_issue's arg_* variables.
function(_gpuguard_check_rule_values)
  set(command gpuguard_known_issue)
  set(
    example
    [[gpuguard_known_issue(ID site-slow-io IMPLEMENTATION openmpi VERSIONS 4.1.0...<4.1.7 SYMPTOM "Writes stall." FIXED_IN 4.1.7 SOURCE "ticket 12")]]
  )
  _gpuguard_check_arguments(${command} "${example}" REQUIRED ID IMPLEMENTATION SYMPTOM SOURCE)
  if("${arg_VERSIONS}${arg_PROBE}" STREQUAL "")
    _gpuguard_bad_input(${command} "VERSIONS or PROBE is required." "${example}")
  elseif("${arg_FIXED_IN}${arg_WORKAROUND}${arg_ENVIRONMENT}" STREQUAL "")
    _gpuguard_bad_input(${command} "FIXED_IN, WORKAROUND or ENVIRONMENT is required." "${example}")
  endif()
  if(NOT arg_ID MATCHES "^[a-z][a-z0-9]*([-._][a-z0-9]+)*$")
    _gpuguard_bad_input(
      ${command}
      "ID is '${arg_ID}', but must be lower-case words joined by hyphens."
      "ID site-slow-io"
    )
  endif()
  foreach(keyword IN ITEMS IMPLEMENTATION PROBE SEVERITY)
    if("${arg_${keyword}}" MATCHES "^([^;]*);")
      _gpuguard_bad_input(${command} "${keyword} takes one value." "${keyword} ${CMAKE_MATCH_1}")
    endif()
  endforeach()
  foreach(
    keyword
    IN
    ITEMS IMPLEMENTATION PROBE SEVERITY WHEN USES
  )
    _gpuguard_mpi_check_words(${command} ${keyword})
  endforeach()
  set(ranges ${arg_VERSIONS})
  foreach(range IN LISTS ranges)
    _gpuguard_read_range(bounds "${range}")
    if(NOT bounds_problem STREQUAL "")
      _gpuguard_bad_input(
        ${command}
        "VERSIONS has '${range}', which ${bounds_problem}."
        "VERSIONS 4.0.7 4.1.2...4.1.4 2.0.0...<3.1.0"
      )
    endif()
  endforeach()
  set(versions ${arg_FIXED_IN})
  foreach(version IN LISTS versions)
    if(NOT version MATCHES "^[0-9]+(\\.[0-9]+)*$")
      _gpuguard_bad_input(
        ${command}
        "FIXED_IN has '${version}', which is not a version."
        "FIXED_IN 4.1.7 5.0.6"
      )
    endif()
  endforeach()
  foreach(setting IN LISTS arg_ENVIRONMENT)
    if(NOT setting MATCHES "^[A-Za-z_][A-Za-z0-9_]*=")
      _gpuguard_bad_input(
        ${command}
        "ENVIRONMENT has '${setting}', which is not <name>=<value>."
        "ENVIRONMENT OMPI_MCA_io=^ompio"
      )
    endif()
  endforeach()
endfunction()

cmake_policy(POP)
