# The end of configure, when every target and test is known.

# Calls <function>, once, at the end of the top directory and before the report is written. It
# runs in that directory's scope: variables and imported targets of subdirectories are gone.
function(_gpuguard_at_end function)
  set_property(GLOBAL APPEND PROPERTY _GPUGUARD_AT_END ${function})
  _gpuguard_schedule_finish()
endfunction()

function(_gpuguard_schedule_finish)
  get_property(scheduled GLOBAL PROPERTY _GPUGUARD_FINISH_SCHEDULED)
  if(scheduled OR CMAKE_SCRIPT_MODE_FILE)
    return()
  endif()
  set_property(GLOBAL PROPERTY _GPUGUARD_FINISH_SCHEDULED ON)
  _gpuguard_check_settings()
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _gpuguard_finish 0)
endfunction()

function(_gpuguard_finish round)
  # The project's own deferred calls may add targets and tests, so go to the back of the queue.
  # The bound ends a contest with another module that does the same.
  cmake_language(DEFER GET_CALL_IDS pending)
  if(pending AND round LESS 8)
    math(EXPR round "${round} + 1")
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _gpuguard_finish ${round})")
    return()
  endif()
  _gpuguard_distinct(functions _GPUGUARD_AT_END)
  # The test hook goes last, because it hands the other checks' results to ctest.
  if(_gpuguard_install_ctest_hook IN_LIST functions)
    list(REMOVE_ITEM functions _gpuguard_install_ctest_hook)
    list(APPEND functions _gpuguard_install_ctest_hook)
  endif()
  foreach(function IN LISTS functions)
    cmake_language(CALL ${function})
  endforeach()
  _gpuguard_write_report()
  _gpuguard_print_summary()
endfunction()

# Sets <out> to every source directory of the build, parents first.
function(_gpuguard_all_directories out)
  set(all "")
  set(queue "${CMAKE_SOURCE_DIR}")
  while(NOT queue STREQUAL "")
    list(POP_FRONT queue directory)
    list(APPEND all "${directory}")
    get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
    list(APPEND queue ${children})
  endwhile()
  set(${out} "${all}" PARENT_SCOPE)
endfunction()
