# What a target inherits from the targets that it links.

# Sets <out> to <property> of <target>, evaluated for <config>.
function(_gpuguard_cuda_target_property out target property config)
  get_property(value TARGET "${target}" PROPERTY "${property}")
  if(value MATCHES "\\$<")
    _gpuguard_cuda_evaluate(value "${value}" "${config}")
  endif()
  set(${out} "${value}" PARENT_SCOPE)
endfunction()

# Sets <out>_OPTIONS and <out>_SOURCES to those of <target> and all that it links, and <out>_HIDDEN
# to the linked targets that cannot be read from here: those imported in a subdirectory.
# <scope> is empty for the target's own build, INTERFACE_ for what it hands on.
function(_gpuguard_cuda_usage out target scope config)
  set(memo "_GPUGUARD_CUDA_USAGE_${scope}${config}_${target}")
  get_property(seen GLOBAL PROPERTY "${memo}_OPTIONS" SET)
  if(NOT seen)
    _gpuguard_cuda_target_property(OPTIONS "${target}" ${scope}COMPILE_OPTIONS "${config}")
    _gpuguard_cuda_target_property(SOURCES "${target}" ${scope}SOURCES "${config}")
    _gpuguard_cuda_target_property(links "${target}" ${scope}LINK_LIBRARIES "${config}")
    set(HIDDEN "")
    # Stored before the descent, which ends the cycles that static libraries may form.
    set_property(GLOBAL PROPERTY "${memo}_OPTIONS" "${OPTIONS}")

    foreach(link IN LISTS links)
      string(REPLACE "{?}" "" name "${link}")
      if(TARGET "${name}")
        _gpuguard_cuda_usage(linked "${name}" INTERFACE_ "${config}")
        foreach(part OPTIONS SOURCES HIDDEN)
          if(NOT name STREQUAL link AND NOT part STREQUAL "HIDDEN")
            _gpuguard_cuda_mark_unsure(linked_${part} "${linked_${part}}")
          endif()
          list(APPEND ${part} ${linked_${part}})
        endforeach()
      elseif(name MATCHES "^[^:]+::" AND NOT name MATCHES "^(CUDA|MPI|OpenMP|Threads|GTest)::")
        list(APPEND HIDDEN "${name}") # CMake's own find modules, above, choose no architecture.
      endif()
    endforeach()

    foreach(part OPTIONS SOURCES HIDDEN)
      list(REMOVE_DUPLICATES ${part})
      set_property(GLOBAL PROPERTY "${memo}_${part}" "${${part}}")
    endforeach()
  endif()

  foreach(part OPTIONS SOURCES HIDDEN)
    get_property(value GLOBAL PROPERTY "${memo}_${part}")
    set(${out}_${part} "${value}" PARENT_SCOPE)
  endforeach()
endfunction()
