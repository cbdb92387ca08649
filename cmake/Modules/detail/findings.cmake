# Findings, facts and verdicts: how every check reports, and how report.json is written.

# _gpuguard_finding(ID <id> SEVERITY <note|warning|error> MESSAGE <text> FIX <text>)
#
# MESSAGE says what was found and why it matters. A warning is printed at once, as an error in
# strict mode, where configure goes on to list the rest and then fails. Severity `error` is for a
# set-up that CMake itself is about to reject: it is printed as a warning, and the report is
# written at once. A note goes to the summary. The same finding is reported only once.
function(_gpuguard_finding)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "ID;SEVERITY;MESSAGE;FIX" "")
  _gpuguard_check_arguments(
    _gpuguard_finding
    "_gpuguard_finding(ID id SEVERITY warning MESSAGE text FIX text)"
    REQUIRED ID SEVERITY MESSAGE FIX
  )
  _gpuguard_schedule_finish()
  string(MD5 key "${arg_ID}\n${arg_MESSAGE}")
  get_property(seen GLOBAL PROPERTY _GPUGUARD_FINDING_${key} SET)
  if(seen)
    return()
  endif()
  set_property(GLOBAL PROPERTY _GPUGUARD_FINDING_${key} 1)

  _gpuguard_setting_covers(ignored IGNORE "${arg_ID}")
  if(ignored)
    set_property(GLOBAL APPEND PROPERTY _GPUGUARD_IDS_ignored "${arg_ID}")
    return()
  endif()
  _gpuguard_setting_covers(strict STRICT "${arg_ID}")
  set(mode WARNING)
  if(strict AND NOT arg_SEVERITY STREQUAL "note")
    set(arg_SEVERITY error)
    set(mode SEND_ERROR)
  endif()

  _gpuguard_json_string(message "${arg_MESSAGE}")
  _gpuguard_json_string(fix "${arg_FIX}")
  set_property(
    GLOBAL
    APPEND_STRING
    PROPERTY
      _GPUGUARD_FINDINGS_JSON
        ",\n    {\"id\": \"${arg_ID}\", \"severity\": \"${arg_SEVERITY}\", \"message\": ${message}, \"fix\": ${fix}}"
  )
  set_property(GLOBAL APPEND PROPERTY _GPUGUARD_IDS_${arg_SEVERITY} "${arg_ID}")
  if(arg_SEVERITY STREQUAL "note")
    return()
  endif()

  # CMake does not wrap indented lines, so the fix can be pasted.
  string(REPLACE "\n" "\n  " fix "${arg_FIX}")
  message(
    ${mode}
    "gpuguard: ${arg_ID}: ${arg_MESSAGE}\n  Fix: ${fix}\n  Silence: -DGPUGUARD_IGNORE=${arg_ID}\n"
  )
  _gpuguard_write_report()
endfunction()

# Records a text under <key> (such as `mpi_version`) in the report's "facts".
function(_gpuguard_fact key value)
  set_property(GLOBAL APPEND PROPERTY _GPUGUARD_FACTS "${key}")
  set_property(GLOBAL PROPERTY _GPUGUARD_FACT_${key} "${value}")
endfunction()

# Records how <check> came out: pass, fail or unknown, and why. Each check is one line of the
# summary, so keep <reason> short. A later verdict on the same check replaces the earlier one.
function(_gpuguard_verdict check result reason)
  _gpuguard_schedule_finish()
  set_property(GLOBAL APPEND PROPERTY _GPUGUARD_CHECKS "${check}")
  set_property(GLOBAL PROPERTY _GPUGUARD_RESULT_${check} "${result}")
  set_property(GLOBAL PROPERTY _GPUGUARD_REASON_${check} "${reason}")
endfunction()

# Sets <out> to the list in a global property, without repeats.
function(_gpuguard_distinct out property)
  get_property(values GLOBAL PROPERTY ${property})
  list(REMOVE_DUPLICATES values)
  set(${out} "${values}" PARENT_SCOPE)
endfunction()

function(_gpuguard_write_report)
  set(facts "")
  _gpuguard_distinct(keys _GPUGUARD_FACTS)
  foreach(key IN LISTS keys)
    get_property(value GLOBAL PROPERTY _GPUGUARD_FACT_${key})
    _gpuguard_json_string(value "${value}")
    string(APPEND facts ",\n    \"${key}\": ${value}")
  endforeach()

  set(checks "")
  _gpuguard_distinct(names _GPUGUARD_CHECKS)
  foreach(name IN LISTS names)
    get_property(result GLOBAL PROPERTY _GPUGUARD_RESULT_${name})
    get_property(reason GLOBAL PROPERTY _GPUGUARD_REASON_${name})
    _gpuguard_json_string(reason "${reason}")
    string(APPEND checks ",\n    \"${name}\": {\"result\": \"${result}\", \"reason\": ${reason}}")
  endforeach()

  get_property(findings GLOBAL PROPERTY _GPUGUARD_FINDINGS_JSON)
  foreach(part IN ITEMS facts checks findings)
    if(NOT "${${part}}" STREQUAL "")
      string(SUBSTRING "${${part}}\n  " 1 -1 ${part})
    endif()
  endforeach()
  _gpuguard_write_file(
    "${CMAKE_BINARY_DIR}/gpuguard/report.json"
    "{\n  \"format\": 1,\n  \"facts\": {${facts}},\n  \"checks\": {${checks}},\n  \"findings\": [${findings}]\n}\n"
  )
endfunction()

function(_gpuguard_print_summary)
  _gpuguard_version(version)
  message(STATUS "GpuGuard ${version} (details in gpuguard/report.json)")
  _gpuguard_distinct(names _GPUGUARD_CHECKS)
  foreach(name IN LISTS names)
    get_property(result GLOBAL PROPERTY _GPUGUARD_RESULT_${name})
    get_property(reason GLOBAL PROPERTY _GPUGUARD_REASON_${name})
    message(STATUS "  ${name}: ${result}: ${reason}")
  endforeach()
  set(severities error warning note ignored)
  set(labels errors warnings notes ignored)
  foreach(severity label IN ZIP_LISTS severities labels)
    _gpuguard_distinct(ids _GPUGUARD_IDS_${severity})
    if(NOT ids STREQUAL "")
      list(JOIN ids ", " ids)
      message(STATUS "  ${label}: ${ids}")
    endif()
  endforeach()
endfunction()
