# Sizes as people type them. src/model/size.cpp reads the same forms at test time, and
# tests/size_cases.txt holds both to one answer.

# Sets <out> to whole MiB, rounded up ("1536"), or to a share in thousandths of a percent with a
# trailing % ("25000%"). On bad input, sets <out> to "" and <out>_problem to the reason.
function(_gpuguard_read_size out text)
  set(${out} "" PARENT_SCOPE)
  string(TOLOWER "${text}" text)
  string(STRIP "${text}" text)
  if(
    NOT text MATCHES "^\\.?[0-9]"
    OR NOT text MATCHES "^0*([0-9]*)(\\.([0-9]*))?[ \t]*(%|b|[kmgt]i?b?)?$"
  )
    set(${out}_problem "is not a size" PARENT_SCOPE)
    return()
  endif()
  set(whole "0${CMAKE_MATCH_1}")
  set(digits "${CMAKE_MATCH_3}")
  string(SUBSTRING "${CMAKE_MATCH_4}" 0 1 unit)
  string(SUBSTRING "${digits}000000" 0 6 millionths)
  if(digits MATCHES "^......0*[1-9]")
    math(EXPR millionths "${millionths} + 1")
  endif()

  if(unit STREQUAL "")
    if(whole EQUAL 0 AND millionths EQUAL 0)
      set(${out} 0 PARENT_SCOPE)
    else()
      set(${out}_problem "has no unit" PARENT_SCOPE)
    endif()
    return()
  endif()

  if(unit STREQUAL "%")
    if(whole GREATER 100 OR (whole EQUAL 100 AND millionths GREATER 0))
      set(${out}_problem "is more than 100%" PARENT_SCOPE)
    else()
      math(EXPR share "${whole} * 1000 + (${millionths} + 999) / 1000")
      set(${out} "${share}%" PARENT_SCOPE)
    endif()
    return()
  endif()

  string(FIND "bkmgt" "${unit}" power)
  math(EXPR shift "10 * ${power}")
  math(EXPR limit "1 << (50 - ${shift})")
  if(whole GREATER_EQUAL limit)
    set(${out}_problem "is too large (the limit is 1024 TiB)" PARENT_SCOPE)
    return()
  endif()
  math(EXPR bytes "(${whole} << ${shift}) + ((${millionths} << ${shift}) + 999999) / 1000000")
  math(EXPR mib "(${bytes} + 1048575) >> 20")
  set(${out} "${mib}" PARENT_SCOPE)
endfunction()

# _gpuguard_parse_size(<out> <command> <keyword> <text> [PERCENT])
#
# Like _gpuguard_read_size, but stops on bad input. A percentage is accepted only with PERCENT.
function(_gpuguard_parse_size out command keyword text)
  _gpuguard_read_size(size "${text}")
  set(example "${keyword} 512MiB   (or 1.5G, 2gb)")
  if(ARGN STREQUAL "PERCENT")
    set(example "${keyword} 512MiB   (or 1.5G, 2gb, 25%)")
  elseif(size MATCHES "%$")
    set(size "")
    set(size_problem "is a percentage, where a size is needed")
  endif()
  if(size STREQUAL "")
    _gpuguard_bad_input("${command}" "${keyword} '${text}' ${size_problem}." "${example}")
  endif()
  set(${out} "${size}" PARENT_SCOPE)
endfunction()
