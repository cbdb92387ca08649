# Reads the arguments of the test commands. These functions see the calling command's ARGV<n>,
# `command` and `example`.

# Like cmake_parse_arguments(PARSE_ARGV 0 arg ...) with the <needs> keywords added, except that a
# multi-value keyword gets the positions of its values, so that no value passes through a list.
# It is a macro because a function's own arguments would hide the caller's ARGV<n>.
macro(_gpuguard_parse_test_arguments count one_value multi_value)
  set(_gpuguard_count ${count})
  set(_gpuguard_one_value ${one_value} RANKS GPUS GPU_MEMORY)
  set(_gpuguard_multi_value ${multi_value})
  _gpuguard_scan_test_arguments()
endmacro()

function(_gpuguard_scan_test_arguments)
  set(
    options
    EXCLUSIVE
    NO_GPU
    NO_MPS
    NO_RERUN
    POOL
  )
  set(keywords ${options} ${_gpuguard_one_value} ${_gpuguard_multi_value} REQUIRES)
  set(results ${keywords} UNPARSED_ARGUMENTS KEYWORDS_MISSING_VALUES)
  foreach(result IN LISTS results)
    unset(arg_${result})
  endforeach()

  set(keyword "")
  set(seen "")
  set(index 0)
  while(index LESS _gpuguard_count)
    set(word "${ARGV${index}}")
    if(word IN_LIST keywords)
      if(word IN_LIST seen)
        _gpuguard_bad_input(${command} "${word} is given twice." "${example}")
      endif()
      list(APPEND seen ${word})
      set(keyword ${word})
      if(word IN_LIST options)
        set(arg_${word} ON)
      endif()
    elseif(keyword STREQUAL "REQUIRES")
      list(APPEND arg_REQUIRES "${word}")
    elseif(keyword IN_LIST _gpuguard_multi_value)
      # A misspelt need would otherwise become an argument of the test, and guard nothing.
      if(
        word
          MATCHES
          "^(GPU_?MEM[A-Z]*|GPU_(COUNT|MIB)|N(UM)?_?(GPUS|RANKS)|NOGPU|NO_GPUS|RANK|EXCLUSIVE?LY|EXCLUSIV)$"
      )
        set(arg_UNPARSED_ARGUMENTS "${word}")
      endif()
      list(APPEND arg_${keyword} ${index})
    elseif(keyword IN_LIST _gpuguard_one_value AND NOT DEFINED arg_${keyword})
      set(arg_${keyword} "${word}")
    elseif(keyword STREQUAL "GPU_MEMORY" AND arg_GPU_MEMORY MATCHES "^[0-9.]+$")
      string(APPEND arg_GPU_MEMORY " ${word}")
    elseif(NOT DEFINED arg_UNPARSED_ARGUMENTS)
      set(arg_UNPARSED_ARGUMENTS "${word}")
    endif()
    math(EXPR index "${index} + 1")
  endwhile()

  foreach(keyword IN LISTS seen)
    if("${arg_${keyword}}" STREQUAL "")
      list(APPEND arg_KEYWORDS_MISSING_VALUES ${keyword})
    endif()
  endforeach()
  foreach(result IN LISTS results)
    if(DEFINED arg_${result})
      set(arg_${result} "${arg_${result}}" PARENT_SCOPE)
    else()
      unset(arg_${result} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Sets <out> to code that stands for the caller's arguments at the given positions.
function(_gpuguard_references out)
  list(TRANSFORM ARGN REPLACE "^.+$" "\"\${ARGV\\0}\"")
  list(JOIN ARGN " " code)
  set(${out} "${code}" PARENT_SCOPE)
endfunction()

# Sets <out> to the parsed needs as the companion reads them, and <out_ranks> to RANKS or "".
function(_gpuguard_read_needs out out_ranks)
  set(needs "")
  set(ranks "")
  if(DEFINED arg_RANKS)
    _gpuguard_parse_count(ranks ${command} RANKS "${arg_RANKS}" 1000000)
    string(APPEND needs ",ranks=${ranks}")
    set_property(GLOBAL APPEND PROPERTY _GPUGUARD_TEST_RANKS ${ranks})
  endif()
  if(DEFINED arg_GPUS)
    _gpuguard_parse_count(gpus ${command} GPUS "${arg_GPUS}" 1024)
    string(APPEND needs ",gpu=1,gpus=${gpus}")
  endif()
  if(DEFINED arg_GPU_MEMORY)
    _gpuguard_parse_size(memory ${command} GPU_MEMORY "${arg_GPU_MEMORY}" PERCENT)
    string(REPLACE "%" "%25" memory "${memory}")
    string(APPEND needs ",gpu=1,memory=${memory}")
  endif()
  if(arg_EXCLUSIVE)
    string(APPEND needs ",gpu=1,exclusive=1")
  endif()
  if(DEFINED arg_REQUIRES)
    _gpuguard_parse_capabilities(capabilities ${command} ${arg_REQUIRES})
    list(JOIN capabilities ":" capabilities)
    string(APPEND needs ",gpu=1,requires=${capabilities}")
  endif()
  if(arg_NO_MPS)
    string(APPEND needs ",no_mps=1")
  endif()
  if(arg_NO_RERUN)
    string(APPEND needs ",no_rerun=1")
  endif()
  if(arg_POOL)
    if(NOT needs MATCHES ",memory=[0-9]*[1-9]")
      _gpuguard_bad_input(
        ${command}
        "POOL needs a GPU_MEMORY above zero: the size of the card that the test is shown."
        "GPU_MEMORY 4GiB POOL"
      )
    endif()
    string(APPEND needs ",pool=1")
  endif()
  if(arg_NO_GPU)
    if(needs MATCHES "gpu=1")
      _gpuguard_bad_input(
        ${command}
        "NO_GPU contradicts GPU_MEMORY, GPUS, EXCLUSIVE and REQUIRES."
        "RANKS 4 NO_GPU"
      )
    endif()
    string(APPEND needs ",gpu=0")
  endif()
  set(${out} "${needs},declared=1" PARENT_SCOPE)
  set(${out_ranks} "${ranks}" PARENT_SCOPE)
endfunction()

# add_test finds a target only in first place. Behind a launcher, this does the same for the
# program in variable <name>, also if the target is defined later.
function(_gpuguard_launched_program out_emulator name)
  set(target "${${name}}")
  set(emulator "")
  if(CMAKE_CROSSCOMPILING AND TARGET "${target}")
    get_property(emulator TARGET "${target}" PROPERTY CROSSCOMPILING_EMULATOR)
  endif()
  set(${out_emulator} "${emulator}" PARENT_SCOPE)
  if(target MATCHES "^[A-Za-z0-9_.+:-]+$")
    set(type "$<$<TARGET_EXISTS:${target}>:$<TARGET_PROPERTY:${target},TYPE>>")
    set(is_program "$<STREQUAL:${type},EXECUTABLE>")
    set(
      ${name}
      "$<${is_program}:$<TARGET_FILE:${target}>>$<$<NOT:${is_program}>:${target}>"
      PARENT_SCOPE
    )
  endif()
endfunction()
