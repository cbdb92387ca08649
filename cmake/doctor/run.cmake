# Configures the doctor's project in <work>/build with the options in <work>/definitions. Writes the
# report as Markdown to <work>/table, or CMake's complaint to <work>/failure if there is no finding
# to explain it.
cmake_policy(VERSION 3.22...4.4)

file(STRINGS "${work}/definitions" definitions ENCODING UTF-8)
execute_process(
  COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}" -B "${work}/build" ${definitions}
  RESULT_VARIABLE failed
  OUTPUT_QUIET
  ERROR_VARIABLE errors
)
set(report "")
if(EXISTS "${work}/build/gpuguard/report.json")
  file(READ "${work}/build/gpuguard/report.json" report)
endif()
if(report STREQUAL "" OR (failed AND NOT report MATCHES "\"severity\": \"error\""))
  file(WRITE "${work}/failure" "${errors}")
  return()
endif()

# Appends a table with a row for each member of <section>, and a cell for each field in <ARGN>.
function(append_table heading section)
  string(JSON count LENGTH "${report}" ${section})
  if(count EQUAL 0)
    return()
  endif()
  string(REGEX REPLACE "[^|]+" "---" rule "${heading}")
  string(APPEND table "${heading}\n${rule}\n")
  math(EXPR last "${count} - 1")
  foreach(key RANGE ${last})
    set(row "|")
    if(NOT section STREQUAL "findings")
      string(JSON key MEMBER "${report}" ${section} ${key})
      string(APPEND row " ${key} |")
    endif()
    foreach(field IN LISTS ARGN)
      list(REMOVE_ITEM field itself)
      string(JSON cell GET "${report}" ${section} ${key} ${field})
      string(REGEX REPLACE "[\n|]" " " cell "${cell}")
      string(APPEND row " ${cell} |")
    endforeach()
    string(APPEND table "${row}\n")
  endforeach()
  set(table "${table}\n" PARENT_SCOPE)
endfunction()

set(table "")
append_table("| Check | Result | Reason |" checks result reason)
append_table("| Finding | Severity | What was found | Fix |" findings id severity message fix)
append_table("| Fact | Value |" facts itself)
file(WRITE "${work}/table" "${table}")
