# The GPUs and the driver to judge against: described by settings, or asked of the driver.

# Sets <out> to a text that changes when the visible GPUs or their driver may have.
function(_gpuguard_cuda_machine_stamp out)
  set(stamp "$ENV{CUDA_VISIBLE_DEVICES}|$ENV{CUDA_DEVICE_ORDER}")
  if(NOT DEFINED ENV{CUDA_VISIBLE_DEVICES})
    set(stamp all)
  endif()
  if(EXISTS /proc/driver/nvidia/version)
    file(READ /proc/driver/nvidia/version module)
    set(boot "")
    if(EXISTS /proc/sys/kernel/random/boot_id)
      file(READ /proc/sys/kernel/random/boot_id boot)
    endif()
    file(GLOB nodes /dev/nvidia[0-9]*)
    string(REPLACE ":" ";" libraries "$ENV{LD_LIBRARY_PATH}")
    list(TRANSFORM libraries APPEND /libcuda.so.1)
    _gpuguard_file_stamp(loader /etc/ld.so.cache ${libraries})
    string(APPEND stamp "${module}${boot}${nodes}${loader}")
  else()
    # Without the kernel module's files a change cannot be seen, so no earlier answer holds.
    math(EXPR stamp_count "${_GPUGUARD_CUDA_STAMP_COUNT}+1")
    set(_GPUGUARD_CUDA_STAMP_COUNT ${stamp_count} CACHE INTERNAL "Makes each stamp differ")
    string(APPEND stamp "${stamp_count}")
  endif()
  string(MD5 stamp "${stamp}")
  set(${out} "${stamp}" PARENT_SCOPE)
endfunction()

# Builds try_compile/<name>.c, which needs no toolkit, with any compiler that is enabled. Sets <out>
# to the program, or to "" and <out>_problem to the reason.
function(_gpuguard_cuda_build_driver_probe out name)
  set(${out} "" PARENT_SCOPE)
  if(CMAKE_CROSSCOMPILING)
    set(${out}_problem "this is a cross build" PARENT_SCOPE)
    return()
  endif()
  get_property(enabled GLOBAL PROPERTY ENABLED_LANGUAGES)
  # Keep to the language first used, so that one build serves before and after CUDA is enabled.
  get_property(language GLOBAL PROPERTY _GPUGUARD_CUDA_PROBE_LANGUAGE)
  foreach(candidate IN ITEMS C CXX CUDA)
    if(_gpuguard_inside_enable_language AND NOT CMAKE_${candidate}_INFORMATION_LOADED)
      # Enabled together with CUDA, so it cannot compile yet.
    elseif(NOT language AND candidate IN_LIST enabled)
      set(language ${candidate})
      set_property(GLOBAL PROPERTY _GPUGUARD_CUDA_PROBE_LANGUAGE ${language})
    endif()
  endforeach()
  if(NOT language)
    set(${out}_problem "no compiler is enabled to look for GPUs with" PARENT_SCOPE)
    return()
  endif()

  set(CMAKE_CUDA_ARCHITECTURES OFF)
  _gpuguard_probe_build(${name} LANGUAGE ${language} SOURCE ${name}.c LINK_LIBRARIES ${CMAKE_DL_LIBS})
  set(${out} "${${name}_PROGRAM}" PARENT_SCOPE)
  set(${out}_problem "the probe did not build (see gpuguard/probes/${name})" PARENT_SCOPE)
endfunction()

# Runs the device probe as <name>, with the ENVIRONMENT in <ARGN>. Sets <out> to its output, or to
# "" and <out>_problem to the reason.
function(_gpuguard_cuda_run_device_probe out name)
  set(${out} "" PARENT_SCOPE)
  _gpuguard_cuda_build_driver_probe(program cuda_devices)
  if(program STREQUAL "")
    set(${out}_problem "${program_problem}" PARENT_SCOPE)
    return()
  endif()
  _gpuguard_cuda_machine_stamp(machine)
  _gpuguard_probe_run(${name} COMMAND "${program}" ${ARGN} DEPENDS "${machine}")
  # A compute mode can be changed at any time, so one that restricts is not remembered.
  if(NOT ${name}_OUTPUT MATCHES "gpu=" OR ${name}_OUTPUT MATCHES " mode=[1-9]")
    _gpuguard_probe_forget(${name})
  endif()
  if(${name}_RESULT STREQUAL "0")
    string(REGEX REPLACE "[][;]" " " output "${${name}_OUTPUT}")
    set(${out} "${output}" PARENT_SCOPE)
  else()
    set(${out}_problem "the probe for GPUs ended with: ${${name}_RESULT}" PARENT_SCOPE)
  endif()
endfunction()

# Sets machine_gpus to the distinct architectures, machine_name_<architecture> to words for each,
# machine_driver to a CUDA version or "", machine_is_real to whether none of this is described, and
# machine_problem to why there is no GPU. Unless the GPUs are described, machine_output is what the
# device probe printed, and machine_devices is its line for each GPU.
function(_gpuguard_cuda_find_machine)
  _gpuguard_described_devices(described)
  _gpuguard_described_driver(driver)
  string(COMPARE EQUAL "${described}${driver}" "" is_real)
  foreach(field IN ITEMS gpus problem output devices)
    set(${field} "")
  endforeach()

  if(described STREQUAL "none")
    set(problem "GPUGUARD_DEVICES is none")
  elseif(described)
    list(TRANSFORM described REPLACE ":.*" "" OUTPUT_VARIABLE gpus)
    foreach(gpu IN LISTS gpus)
      set(machine_name_${gpu} "the sm_${gpu} GPU in GPUGUARD_DEVICES" PARENT_SCOPE)
    endforeach()
  else()
    _gpuguard_cuda_run_device_probe(output cuda_devices)
    string(REGEX MATCHALL "gpu=[0-9]+ mode=[^\r\n]*" devices "${output}")
    foreach(line IN LISTS devices)
      _gpuguard_cuda_read_device(device "${line}")
      list(APPEND gpus ${device_architecture})
      set(machine_name_${device_architecture} "${device_name}" PARENT_SCOPE)
    endforeach()

    if(output STREQUAL "")
      set(problem "${output_problem}")
    elseif(NOT gpus)
      # A driver with no GPU, as on a login node, says nothing of where the code will run.
      _gpuguard_cuda_explain_no_gpu(problem "${output}")
    elseif(driver STREQUAL "")
      _gpuguard_cuda_read_driver(loaded "${output}")
      set(driver "${loaded_cuda}")
    endif()
  endif()

  list(REMOVE_DUPLICATES gpus)
  foreach(
    field
    IN
    ITEMS gpus driver is_real problem output devices
  )
    set(machine_${field} "${${field}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Sets <out>_architecture, <out>_mode, <out>_has and <out>_name from a line of machine_devices.
function(_gpuguard_cuda_read_device out line)
  string(REGEX MATCH "^gpu=([0-9]+) mode=([0-9]+) has=([^ ]*) (.*)$" line "${line}")
  set(${out}_architecture "${CMAKE_MATCH_1}" PARENT_SCOPE)
  set(${out}_mode "${CMAKE_MATCH_2}" PARENT_SCOPE)
  set(${out}_name "${CMAKE_MATCH_4} (sm_${CMAKE_MATCH_1})" PARENT_SCOPE)
  string(REGEX MATCHALL "[^,]+" has "${CMAKE_MATCH_3}")
  set(${out}_has "${has}" PARENT_SCOPE)
endfunction()
