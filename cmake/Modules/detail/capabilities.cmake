# The words after REQUIRES, for gpuguard_check_cuda and for tests.

# Sets <out> to the capabilities in <ARGN>, with a minimum architecture spelt `sm_80`, or stops.
function(_gpuguard_parse_capabilities out command)
  set(capabilities "")
  foreach(word IN LISTS ARGN)
    string(TOLOWER "${word}" capability)
    if(capability MATCHES "^(sm_?)?([1-9][0-9]?)\\.?([0-9])$")
      set(capability "sm_${CMAKE_MATCH_2}${CMAKE_MATCH_3}")
    elseif(
      NOT capability MATCHES "^(managed-memory|concurrent-managed-access|peer-access|memory-pools)$"
    )
      _gpuguard_bad_input(
        ${command}
        "REQUIRES '${word}' is not a capability."
        "REQUIRES managed-memory concurrent-managed-access peer-access memory-pools sm_80"
      )
    endif()
    list(APPEND capabilities ${capability})
  endforeach()
  set(${out} "${capabilities}" PARENT_SCOPE)
endfunction()
