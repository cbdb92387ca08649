# At the end of configure: judges every group of targets against the GPUs and the driver.

# Judges the current group (group_* and built_*) on each GPU. Sets <out> to pass, fail or unknown,
# <out>_reason, and <out>_images to the images as the test scheduler should see them.
function(_gpuguard_cuda_judge_gpus out)
  if(machine_is_real)
    _gpuguard_cuda_run_kernel(output "${group_flags}" "${group_directory}")
  endif()

  set(verdict pass)
  set(reason "")
  set(images "${built_images}")
  set(failures no-image ptx-too-new kernel-failed)
  foreach(failure IN LISTS failures)
    set(gpus_${failure} "")
    set(evidence_${failure} "")
  endforeach()

  foreach(gpu IN LISTS machine_gpus)
    _gpuguard_cuda_judge_images(result "${built_images}" ${gpu} "${built_ptx_version}" "${machine_driver}")
    if(machine_is_real)
      _gpuguard_cuda_read_kernel(seen "${output}" ${gpu})
      if(seen STREQUAL "runs" AND NOT result STREQUAL "runs")
        list(APPEND images sm_${gpu}) # It ran where the rule promises nothing, as on Tegra.
      endif()
      if(NOT seen STREQUAL "unconfirmed")
        set(result ${seen})
        set(evidence_${seen} "${seen_detail}")
      elseif(result STREQUAL "runs")
        set(verdict unknown)
        set(reason "the images fit sm_${gpu}, but no test kernel could run: ${seen_detail}")
      endif()
    endif()
    if(result STREQUAL "driver-unknown")
      set(verdict unknown)
      set(reason "only PTX fits sm_${gpu}, which needs a driver for CUDA ${built_ptx_version}")
      string(APPEND reason ": set GPUGUARD_DRIVER")
    endif()
    list(APPEND gpus_${result} ${gpu})
  endforeach()

  foreach(failure IN LISTS failures)
    if(gpus_${failure})
      _gpuguard_cuda_report_images(${failure} "${gpus_${failure}}" "${evidence_${failure}}")
      list(JOIN gpus_${failure} ", sm_" gpus)
      set(verdict fail)
      set(reason "kernels will not run on sm_${gpus}")
    endif()
  endforeach()
  set(${out} ${verdict} PARENT_SCOPE)
  set(${out}_reason "${reason}" PARENT_SCOPE)
  set(${out}_images "${images}" PARENT_SCOPE)
endfunction()

# Judges the group <id> and tells the test scheduler its images. Sets <out> and <out>_reason.
function(_gpuguard_cuda_judge_group out id)
  _gpuguard_cuda_read_group(${id})
  _gpuguard_cuda_name_targets(targets "${group_labels}")
  if(group_unknown)
    set(built_status unknown)
    set(built_detail "${group_unknown}")
  elseif(group_architectures STREQUAL "native" AND group_flags MATCHES "No CUDA devices")
    set(built_status no-gpu) # CMake's complaint stands where the architectures should.
  else()
    _gpuguard_cuda_ask_compiler(built "${group_flags}")
  endif()

  get_property(explained GLOBAL PROPERTY _GPUGUARD_CUDA_EXPLAINED)
  if(
    group_architectures
    AND group_architectures STREQUAL "${explained}"
    AND NOT built_status STREQUAL "ok"
  )
    set(verdict fail)
    set(verdict_reason "the architectures cannot be used")
  elseif(built_status STREQUAL "no-gpu")
    _gpuguard_cuda_report_native(warning "${targets}" "${group_architectures}")
    set(verdict fail)
    set(verdict_reason "'native' finds no GPU")
  elseif(built_status STREQUAL "rejected")
    _gpuguard_cuda_report_rejection(warning "${targets} will not compile" "${group_architectures}" "${built_detail}")
    set(verdict fail)
    set(verdict_reason "the compiler rejects the architectures")
  elseif(built_status STREQUAL "unknown")
    set(verdict unknown)
    set(verdict_reason "${built_detail}")
  else()
    set(verdict pass)
    set(verdict_reason "")
    set(verdict_images "${built_images}")
    if(machine_gpus)
      _gpuguard_cuda_judge_gpus(verdict)
    endif()
    list(JOIN verdict_images "," images)
    get_property(known GLOBAL PROPERTY _GPUGUARD_IMAGE_SETS)
    if(NOT images IN_LIST known)
      set_property(GLOBAL APPEND PROPERTY _GPUGUARD_IMAGE_SETS "${images}")
    endif()
    set_property(GLOBAL PROPERTY _GPUGUARD_PTX_VERSION "${built_ptx_version}")
  endif()
  set(${out} ${verdict} PARENT_SCOPE)
  set(${out}_reason "${targets}: ${verdict_reason}" PARENT_SCOPE)
endfunction()

# Sets <out> to whether the driver is too old for any program of the <toolkit> version.
function(_gpuguard_cuda_driver_too_old out toolkit driver)
  set(${out} FALSE PARENT_SCOPE)
  if(NOT driver STREQUAL "" AND toolkit MATCHES "^[0-9]+" AND driver VERSION_LESS CMAKE_MATCH_0)
    set(${out} TRUE PARENT_SCOPE)
  endif()
endfunction()

# Sets <out> to the first of <directories> that has CUDA enabled, and copies what it knows of the
# compiler to the caller, since the top directory may not have it.
function(_gpuguard_cuda_adopt_compiler out directories)
  set(${out} "" PARENT_SCOPE)
  set(
    names
    COMPILER
    HOST_COMPILER
    ARCHITECTURES_ALL
    ARCHITECTURES_ALL_MAJOR
    ARCHITECTURES_NATIVE
  )
  foreach(
    part
    IN
    ITEMS ID VERSION ARG1 TOOLKIT_VERSION LIBRARY_ROOT
  )
    list(APPEND names COMPILER_${part})
  endforeach()
  foreach(directory IN LISTS directories)
    get_directory_property(loaded DIRECTORY "${directory}" DEFINITION CMAKE_CUDA_COMPILER_LOADED)
    if(loaded)
      foreach(name IN LISTS names)
        get_directory_property(value DIRECTORY "${directory}" DEFINITION CMAKE_CUDA_${name})
        set(CMAKE_CUDA_${name} "${value}" PARENT_SCOPE)
      endforeach()
      set(${out} "${directory}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# _gpuguard_cuda_judge([EXISTING_TARGETS_ONLY])
#
# The option is for a project that did not ask for the check, and may enable CUDA only for its
# libraries: architectures that no target uses are then not judged.
function(_gpuguard_cuda_judge)
  cmake_parse_arguments(PARSE_ARGV 0 arg EXISTING_TARGETS_ONLY "" "")
  _gpuguard_all_directories(directories)
  _gpuguard_cuda_adopt_compiler(cuda_directory "${directories}")
  if(cuda_directory STREQUAL "")
    _gpuguard_verdict(cuda unknown "the CUDA language is not enabled")
    return()
  endif()

  # Read now, since the local variables of the functions below hide those of the top directory.
  _gpuguard_cuda_hidden_definitions(unused "${CMAKE_BINARY_DIR}")

  _gpuguard_cuda_toolkit_version(toolkit)
  _gpuguard_cuda_find_machine()
  list(TRANSFORM machine_gpus PREPEND sm_ OUTPUT_VARIABLE gpus)
  list(JOIN gpus ", " gpus)
  _gpuguard_fact(cuda_compiler "${CMAKE_CUDA_COMPILER_ID} ${CMAKE_CUDA_COMPILER_VERSION}")
  _gpuguard_fact(cuda_toolkit "${toolkit}")
  _gpuguard_fact(cuda_driver "${machine_driver}")
  _gpuguard_fact(cuda_gpus "${gpus}")

  set(reasons_fail "")
  set(reasons_unknown "")
  _gpuguard_cuda_driver_too_old(too_old "${toolkit}" "${machine_driver}")
  if(too_old)
    _gpuguard_cuda_report_old_driver("${toolkit}")
    set(reasons_fail "the driver (CUDA ${machine_driver}) is too old for CUDA ${toolkit}")
    # Judge the images as they will stand under a new driver; no kernel can run until then.
    set(machine_driver "")
    set(machine_is_real FALSE)
  elseif(NOT machine_gpus)
    set(reasons_unknown "could not judge: ${machine_problem}. GPUGUARD_DEVICES can describe GPUs")
  endif()

  if(arg_EXISTING_TARGETS_ONLY)
    set(cuda_directory "")
  endif()
  _gpuguard_cuda_group_targets(groups "${directories}" "${cuda_directory}")
  if(groups STREQUAL "")
    set(reasons_unknown "no target has a CUDA source")
  endif()
  foreach(group IN LISTS groups)
    _gpuguard_cuda_judge_group(verdict ${group})
    list(APPEND reasons_${verdict} "${verdict_reason}")
  endforeach()
  get_property(image_sets GLOBAL PROPERTY _GPUGUARD_IMAGE_SETS)
  get_property(ptx_version GLOBAL PROPERTY _GPUGUARD_PTX_VERSION)
  list(JOIN image_sets " " image_sets)
  _gpuguard_fact(cuda_images "${image_sets}")
  _gpuguard_fact(cuda_ptx_version "${ptx_version}")

  foreach(verdict IN ITEMS fail unknown)
    if(NOT reasons_${verdict} STREQUAL "")
      list(GET reasons_${verdict} 0 reason)
      _gpuguard_verdict(cuda ${verdict} "${reason}")
      return()
    endif()
  endforeach()
  if(machine_is_real)
    _gpuguard_verdict(cuda pass "a test kernel ran on ${gpus}")
  else()
    _gpuguard_verdict(cuda pass "the images fit ${gpus}")
  endif()
endfunction()
