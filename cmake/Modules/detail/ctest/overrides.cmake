# Runs inside ctest: replaces its test commands with ones that put the launcher in front of guarded
# tests and note what goes by, since properties cannot be read back. CMake keeps each replaced
# command under its name with a leading underscore.
#
# Arguments are passed on as references to ARGV<n>, since a list cannot hold `;`, `[` or "".
cmake_policy(PUSH)
cmake_policy(VERSION 3.22...4.4)

# Makes _gpuguard_rest_<count>, code for the arguments from 1 to <count> - 1, and
# _gpuguard_fields_<count>, the same as fields of an entry.
function(_gpuguard_make_references count)
  set(rest "")
  set(fields "")
  set(index 1)
  while(index LESS count)
    string(APPEND rest " \"\${ARGV${index}}\"")
    string(APPEND fields "${_gpuguard_field}\${ARGV${index}}")
    math(EXPR index "${index} + 1")
  endwhile()
  set(_gpuguard_rest_${count} "${rest}" PARENT_SCOPE)
  set(_gpuguard_fields_${count} "${fields}" PARENT_SCOPE)
endfunction()
foreach(_gpuguard_count RANGE 1 24)
  _gpuguard_make_references(${_gpuguard_count})
endforeach()

# Sets `needs` to all that was declared for the test in `name`; empty if it is not guarded.
function(_gpuguard_find_needs)
  set(needs "")
  if(_gpuguard_build_every_test)
    set(needs ",")
  endif()
  foreach(index IN LISTS _gpuguard_patterns)
    if(name MATCHES "${_gpuguard_pattern_${index}}")
      string(APPEND needs "${_gpuguard_pattern_needs_${index}}")
      set_property(GLOBAL PROPERTY "_gpuguard_matched_pattern_${_gpuguard_pattern_${index}}" 1)
    endif()
  endforeach()
  get_property(added GLOBAL PROPERTY "_gpuguard_added_somewhere_${name}")
  if(added)
    get_filename_component(testfile CTestTestfile.cmake REALPATH)
    get_property(added GLOBAL PROPERTY "_gpuguard_added_${testfile}/${name}")
  endif()
  get_property(own GLOBAL PROPERTY "_gpuguard_needs_${name}")
  if(DEFINED own)
    set_property(GLOBAL PROPERTY "_gpuguard_matched_name_${name}" 1)
  endif()
  set(needs "${needs}${added}${own}" PARENT_SCOPE)
endfunction()

function(_gpuguard_announce_lock)
  get_property(announced GLOBAL PROPERTY _gpuguard_announced)
  set_property(GLOBAL PROPERTY _gpuguard_announced 1)
  set(ignored "$ENV{GPUGUARD_IGNORE}")
  if(ignored STREQUAL "")
    set(ignored "${_gpuguard_setting_IGNORE}")
  endif()
  if(NOT announced AND NOT ignored MATCHES "gpu-one-at-a-time")
    message(
      NOTICE
      "gpuguard: gpu-one-at-a-time: GPU tests run one at a time, because ${_gpuguard_problem}"
    )
  endif()
endfunction()

# Without the companion, the test in `name` takes the one lock that all GPU tests share.
function(_gpuguard_lock)
  if(needs MATCHES ".*,ranks=([0-9]+)")
    _set_tests_properties("${name}" PROPERTIES PROCESSORS ${CMAKE_MATCH_1})
  endif()
  string(REGEX MATCH ".*,gpu=([01])" unused ",gpu=1${needs}")
  if(CMAKE_MATCH_1)
    _set_tests_properties("${name}" PROPERTIES RESOURCE_LOCK gpuguard_gpu)
    _gpuguard_announce_lock()
  endif()
endfunction()

# Sets `entry` to the start of the companion's entry for the test in `name`, and `scope` to the key
# of its ticket, made from <label> and the directory.
function(_gpuguard_start_entry label)
  file(READ_SYMLINK /proc/self/cwd directory)
  string(MD5 scope "${directory}/${label}")
  set(scope ${scope} PARENT_SCOPE)
  string(
    JOIN "${_gpuguard_field}"
    entry
    test
    "${name}"
    "${directory}"
    ${scope}
    "${needs}"
  )
  set(entry "${entry}" PARENT_SCOPE)
endfunction()

# The companion must know of the test in `name` even so, as it gets its namesakes' properties.
function(_gpuguard_note_unguarded)
  set_property(
    GLOBAL
    APPEND_STRING
    PROPERTY _gpuguard_list "unguarded${_gpuguard_field}${name}${_gpuguard_entry}"
  )
endfunction()

function(_gpuguard_refuse_second_override command)
  message(
    FATAL_ERROR
    "gpuguard: a script in TEST_INCLUDE_FILES redefines ${command}, as GpuGuard does, and CMake "
    "cannot chain the two. Remove that definition, or run with GPUGUARD_ENABLE=OFF."
  )
endfunction()

function(add_test name)
  if(_gpuguard_inside)
    _gpuguard_refuse_second_override(add_test)
  endif()
  set(_gpuguard_inside ON)
  if(ARGC GREATER 24)
    _gpuguard_make_references(${ARGC})
  endif()
  if(name MATCHES "_NOT_BUILT")
    set_property(GLOBAL PROPERTY _gpuguard_incomplete 1)
  endif()
  _gpuguard_find_needs()
  if(needs STREQUAL "" OR ARGC LESS 2 OR ARGV1 STREQUAL "NOT_AVAILABLE")
    cmake_language(EVAL CODE "_add_test(\"\${name}\" ${_gpuguard_rest_${ARGC}})")
    _gpuguard_note_unguarded()
  elseif(_gpuguard_run STREQUAL "")
    cmake_language(EVAL CODE "_add_test(\"\${name}\" ${_gpuguard_rest_${ARGC}})")
    _gpuguard_lock()
  else()
    _gpuguard_start_entry("${name}")
    cmake_language(
      EVAL CODE
        "_add_test(\"\${name}\" \"\${_gpuguard_build_companion}\" run \"\${_gpuguard_run}/${scope}\" ${_gpuguard_rest_${ARGC}})
      set_property(GLOBAL APPEND_STRING PROPERTY _gpuguard_list
        \"\${entry}${_gpuguard_fields_${ARGC}}${_gpuguard_entry}\")"
    )
  endif()
endfunction()

function(set_tests_properties)
  if(_gpuguard_inside)
    _gpuguard_refuse_second_override(set_tests_properties)
  endif()
  set(_gpuguard_inside ON)
  if(ARGC GREATER 24)
    _gpuguard_make_references(${ARGC})
  endif()
  cmake_language(
    EVAL CODE
      "_set_tests_properties(\"\${ARGV0}\" ${_gpuguard_rest_${ARGC}})
    set_property(GLOBAL APPEND_STRING PROPERTY _gpuguard_list
      \"properties${_gpuguard_field}\${ARGV0}${_gpuguard_fields_${ARGC}}${_gpuguard_entry}\")"
  )
endfunction()

# CMake 4.4's discover_tests adds tests without add_test. Their names are known only afterwards,
# so all get the launcher, which simply runs those that have no ticket.
if(COMMAND discover_tests)
  function(discover_tests)
    set(code "")
    set(section "")
    set(list_name _gpuguard_discovered)
    foreach(part IN ITEMS COMMAND TEST_ARGS TEST_PROPERTIES)
      set(fields_${part} "")
    endforeach()
    math(EXPR last "${ARGC} - 1")
    foreach(index RANGE ${last})
      set(word "${ARGV${index}}")
      string(APPEND code " \"\${ARGV${index}}\"")
      if(
        word
          MATCHES
          "^(COMMAND|DISCOVERY_(ARGS|MATCH|PROPERTIES)|TEST_(NAME|ARGS|PROPERTIES|LIST))$"
      )
        set(section "${word}")
        if(word STREQUAL "COMMAND" AND NOT _gpuguard_run STREQUAL "")
          _gpuguard_start_entry("")
          string(
            APPEND code
            " \"\${_gpuguard_build_companion}\" run \"\${_gpuguard_run}/${scope}\""
          )
        endif()
      elseif(section STREQUAL "TEST_LIST")
        set(list_name "${word}")
      else()
        string(APPEND fields_${section} "${_gpuguard_field}${word}")
      endif()
    endforeach()
    if(list_name STREQUAL "_gpuguard_discovered")
      string(APPEND code " TEST_LIST ${list_name}")
    endif()
    cmake_language(EVAL CODE "_discover_tests(${code})")
    set(${list_name} "${${list_name}}" PARENT_SCOPE)

    # Brackets would hide the separators after them from foreach.
    string(REPLACE "[" "${_gpuguard_field}" names "${${list_name}}")
    string(REPLACE "]" "${_gpuguard_entry}" names "${names}")
    foreach(name IN LISTS names)
      string(REPLACE "${_gpuguard_field}" "[" name "${name}")
      string(REPLACE "${_gpuguard_entry}" "]" name "${name}")
      _gpuguard_find_needs()
      set(entry "")
      if(needs STREQUAL "")
        _gpuguard_note_unguarded()
      elseif(_gpuguard_run STREQUAL "")
        _gpuguard_lock()
      else()
        string(APPEND needs ",shares_command=1")
        _gpuguard_start_entry("")
        string(APPEND entry "${fields_COMMAND}${fields_TEST_ARGS}${_gpuguard_entry}")
      endif()
      string(APPEND entry "properties${_gpuguard_field}${name}${_gpuguard_field}PROPERTIES")
      set_property(
        GLOBAL
        APPEND_STRING
        PROPERTY _gpuguard_list "${entry}${fields_TEST_PROPERTIES}${_gpuguard_entry}"
      )
    endforeach()
  endfunction()
endif()

cmake_policy(POP)
