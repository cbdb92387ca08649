# The one check of arguments that every public command uses.

# Stops configure with "<command>: <problem>" and a form that would be right.
function(_gpuguard_bad_input command problem example)
  message(FATAL_ERROR "${command}: ${problem}\nA right form:\n  ${example}\n")
endfunction()

# _gpuguard_check_arguments(<command> <example> [REQUIRED <keyword>...])
#
# Call after cmake_parse_arguments(PARSE_ARGV 0 arg ...). Rejects unknown arguments, keywords with
# no value, and missing required keywords.
function(_gpuguard_check_arguments command example)
  cmake_parse_arguments(PARSE_ARGV 2 check "" "" REQUIRED)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    set(unknown "")
    if(NOT arg_UNPARSED_ARGUMENTS STREQUAL "")
      list(GET arg_UNPARSED_ARGUMENTS 0 unknown)
    endif()
    _gpuguard_bad_input(${command} "unknown argument '${unknown}'." "${example}")
  endif()
  foreach(keyword IN LISTS arg_KEYWORDS_MISSING_VALUES)
    _gpuguard_bad_input(${command} "${keyword} needs a value." "${example}")
  endforeach()
  foreach(keyword IN LISTS check_REQUIRED)
    if("${arg_${keyword}}" STREQUAL "")
      _gpuguard_bad_input(${command} "${keyword} is required." "${example}")
    endif()
  endforeach()
endfunction()

# Sets <out> to <text> as a whole number from 1 to <limit>, or stops naming <keyword>.
function(
  _gpuguard_parse_count
  out
  command
  keyword
  text
  limit
)
  if(NOT text MATCHES "^ *\\+?0*([1-9][0-9]*) *$" OR CMAKE_MATCH_1 GREATER limit)
    _gpuguard_bad_input(
      ${command}
      "${keyword} is '${text}', but must be a whole number from 1 to ${limit}."
      "${keyword} 2"
    )
  endif()
  set(${out} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()
