# Groups of targets whose flags choose the same images, so that each group is judged once.
# The global property _GPUGUARD_CUDA_GROUPS lists their ids.

# Puts <label> in the group for the compiler arguments <words>. <unknown> is why its images cannot
# be told, if the caller knows a reason.
function(
  _gpuguard_cuda_join_group
  label
  directory
  architectures
  words
  hidden
  unknown
)
  _gpuguard_cuda_definitions(defined "${directory}" "")
  list(APPEND words ${defined})
  _gpuguard_cuda_split_flags(flags rest "${words}")
  if(NOT defined_unknown STREQUAL "")
    set(unknown "${defined_unknown}")
  elseif(flags MATCHES "{\\?}" OR rest MATCHES "(^|;){\\?}")
    set(unknown "its options depend on a generator expression that is evaluated after configure")
  elseif(hidden AND NOT flags MATCHES "arch|code")
    list(JOIN hidden ", " names)
    set(unknown "it may get its architectures from ${names}, imported in a subdirectory")
  endif()

  string(MD5 id "${architectures}|${flags}|${hidden}|${unknown}")
  set(group _GPUGUARD_CUDA_GROUP_${id})
  get_property(exists GLOBAL PROPERTY ${group}_labels SET)
  if(NOT exists)
    set_property(GLOBAL APPEND PROPERTY _GPUGUARD_CUDA_GROUPS ${id})
    foreach(
      field
      directory
      architectures
      flags
      hidden
      unknown
    )
      set_property(GLOBAL PROPERTY ${group}_${field} "${${field}}")
    endforeach()
  endif()
  set_property(GLOBAL APPEND PROPERTY ${group}_labels "${label}")
endfunction()

# Sets group_labels, group_directory, group_architectures, group_flags, group_hidden and
# group_unknown for the group <id>.
function(_gpuguard_cuda_read_group id)
  foreach(
    field
    labels
    directory
    architectures
    flags
    hidden
    unknown
  )
    get_property(value GLOBAL PROPERTY _GPUGUARD_CUDA_GROUP_${id}_${field})
    if(field STREQUAL "labels")
      list(REMOVE_DUPLICATES value)
    endif()
    set(group_${field} "${value}" PARENT_SCOPE)
  endforeach()
endfunction()
