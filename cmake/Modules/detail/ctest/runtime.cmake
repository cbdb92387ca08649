# Runs inside ctest while it loads the tests: keeps the declarations, and has the companion plan
# the run. Entries for the companion are in the format of src/ctest/test_list.hpp.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.4)

include("${CMAKE_CURRENT_LIST_DIR}/no_such_test.cmake")

string(ASCII 31 _gpuguard_field)
string(ASCII 30 _gpuguard_entry)
set(_gpuguard_patterns "")

function(_gpuguard_configured kind name value)
  set(_gpuguard_${kind}_${name} "${value}" PARENT_SCOPE)
  set_property(
    GLOBAL
    APPEND_STRING
    PROPERTY
      _gpuguard_list "${kind}${_gpuguard_field}${name}${_gpuguard_field}${value}${_gpuguard_entry}"
  )
endfunction()

function(_gpuguard_declare_name name needs)
  set_property(GLOBAL APPEND_STRING PROPERTY "_gpuguard_needs_${name}" "${needs}")
endfunction()

# The build tree that ctest was started in. It may be a copy of the one that was configured.
get_filename_component(_gpuguard_tree CTestTestfile.cmake REALPATH)
while(NOT EXISTS "${_gpuguard_tree}/gpuguard/ctest.cmake" AND _gpuguard_tree MATCHES "^(.*)/")
  set(_gpuguard_tree "${CMAKE_MATCH_1}")
endwhile()

function(_gpuguard_declare_added directory name needs)
  get_filename_component(testfile "${directory}/CTestTestfile.cmake" REALPATH)
  set_property(GLOBAL PROPERTY "_gpuguard_added_somewhere_${name}" 1)
  set_property(GLOBAL PROPERTY "_gpuguard_added_${testfile}/${name}" "${needs}")
  if(NOT _gpuguard_tree STREQUAL _gpuguard_build_binary)
    file(RELATIVE_PATH testfile "${_gpuguard_build_binary}" "${directory}/CTestTestfile.cmake")
    set_property(GLOBAL PROPERTY "_gpuguard_added_${_gpuguard_tree}/${testfile}/${name}" "${needs}")
  endif()
endfunction()

function(_gpuguard_declare_pattern pattern needs)
  list(LENGTH _gpuguard_patterns index)
  set(_gpuguard_patterns ${_gpuguard_patterns} ${index} PARENT_SCOPE)
  set(_gpuguard_pattern_${index} "${pattern}" PARENT_SCOPE)
  set(_gpuguard_pattern_needs_${index} "${needs}" PARENT_SCOPE)
endfunction()

# Notes a declaration that only discovered tests can match.
function(_gpuguard_expect kind text)
  string(MD5 key "${kind}${text}")
  set(_gpuguard_expected ${_gpuguard_expected} ${key} PARENT_SCOPE)
  set(_gpuguard_expected_kind_${key} "${kind}" PARENT_SCOPE)
  set(_gpuguard_expected_text_${key} "${text}" PARENT_SCOPE)
endfunction()

# Sets _gpuguard_active, and _gpuguard_run to the run's directory if the companion works.
function(_gpuguard_begin)
  set(enable "$ENV{GPUGUARD_ENABLE}")
  if(enable STREQUAL "")
    set(enable "${_gpuguard_setting_ENABLE}")
  endif()
  string(STRIP "${enable}" enable)
  string(TOUPPER "${enable}" upper)
  if(upper MATCHES "^(0|OFF|NO|FALSE|N)$")
    set(_gpuguard_active OFF PARENT_SCOPE)
    return()
  elseif(NOT upper MATCHES "^(1|ON|YES|TRUE|Y)?$")
    message(
      FATAL_ERROR
      "gpuguard: GPUGUARD_ENABLE is '${enable}', but must be ON or OFF. A right form: GPUGUARD_ENABLE=OFF"
    )
  endif()
  set(_gpuguard_active ON PARENT_SCOPE)

  set(run "")
  set(log "${_gpuguard_build_binary}/gpuguard/companion.log")
  set(problem "the companion is not built (build the target gpuguard_companion)")
  if(IS_ABSOLUTE "${_gpuguard_testfile}")
    set(problem "ctest was started in an outer build that is not guarded (inject GpuGuard there)")
  elseif(NOT EXISTS "${_gpuguard_build_companion}" AND NOT _gpuguard_build_enabled)
    set(problem "this build was configured with GPUGUARD_ENABLE=OFF (configure and build it again)")
  elseif(NOT EXISTS "${_gpuguard_build_companion}" AND EXISTS "${log}")
    set(problem "the companion did not compile (see ${log})")
  elseif(EXISTS "${_gpuguard_build_companion}")
    execute_process(
      COMMAND
        "${_gpuguard_build_companion}" begin "${_gpuguard_build_binary}/gpuguard/runs"
        "${_gpuguard_build_version}"
      RESULT_VARIABLE failed
      OUTPUT_VARIABLE run
      ERROR_VARIABLE problem
      ERROR_STRIP_TRAILING_WHITESPACE
    )
    if(failed)
      set(run "")
      set(problem "the companion cannot run (${failed}) ${problem}")
    endif()
  endif()
  set(_gpuguard_run "${run}" PARENT_SCOPE)
  set(_gpuguard_problem "${problem}" PARENT_SCOPE)
endfunction()

function(_gpuguard_check_expectations)
  # From a subdirectory, or with a test program not built yet, the list of tests is incomplete.
  get_property(incomplete GLOBAL PROPERTY _gpuguard_incomplete)
  get_filename_component(started "${_gpuguard_testfile}" REALPATH)
  get_filename_component(started "${started}" DIRECTORY)
  get_filename_component(top "${_gpuguard_build_binary}" REALPATH)
  if(incomplete OR NOT started STREQUAL top)
    return()
  endif()
  foreach(key IN LISTS _gpuguard_expected)
    set(kind "${_gpuguard_expected_kind_${key}}")
    set(text "${_gpuguard_expected_text_${key}}")
    get_property(matched GLOBAL PROPERTY "_gpuguard_matched_${kind}_${text}")
    if(NOT matched)
      _gpuguard_no_such_test(${kind} "${text}")
    endif()
  endforeach()
endfunction()

# Sets _gpuguard_plan_file to the script that applies the plan.
function(_gpuguard_plan)
  _gpuguard_check_expectations()
  set(_gpuguard_plan_file "${_gpuguard_build_binary}/gpuguard/no-plan" PARENT_SCOPE)
  if(_gpuguard_run STREQUAL "")
    return()
  endif()

  _gpuguard_configured(build configuration "${CTEST_CONFIGURATION_TYPE}")
  _gpuguard_configured(build spec "${CTEST_RESOURCE_SPEC_FILE}")
  _gpuguard_configured(build ctest "${CMAKE_VERSION}")
  get_property(incomplete GLOBAL PROPERTY _gpuguard_incomplete)
  _gpuguard_configured(build incomplete "${incomplete}")
  get_property(list GLOBAL PROPERTY _gpuguard_list)
  file(WRITE "${_gpuguard_run}/tests" "${list}")
  execute_process(
    COMMAND "${_gpuguard_build_companion}" plan "${_gpuguard_run}"
    RESULT_VARIABLE failed
    ERROR_VARIABLE problem
  )
  if(failed)
    message(
      FATAL_ERROR
      " ${problem} GpuGuard could not plan this run (${failed}). GPUGUARD_ENABLE=OFF runs it unguarded."
    )
  endif()
  set(_gpuguard_plan_file "${_gpuguard_run}/plan.cmake" PARENT_SCOPE)
endfunction()

function(_gpuguard_stop_loading)
  foreach(
    name
    IN
    ITEMS
      add_test
      discover_tests
      set_tests_properties
      set_directory_properties
      subdirs
      add_subdirectory
      include
  )
    function(${name})
    endfunction()
  endforeach()
endfunction()

cmake_policy(POP)
