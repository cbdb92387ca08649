# Which images a GPU loads. An image is machine code (sm_90, sm_90a, sm_100f) or PTX (compute_90).
# tests/cuda/image_cases.txt holds the rule as examples.

function(_gpuguard_cuda_jetson_architectures out)
  set(${out} "32;53;62;72;87;101;110" PARENT_SCOPE)
endfunction()

# Sets <out> to whether a GPU of architecture <gpu> can use <image>, leaving the driver aside.
function(_gpuguard_cuda_image_fits out image gpu)
  set(${out} FALSE PARENT_SCOPE)
  if(NOT image MATCHES "^(sm|compute)_([0-9]+)([af]?)$")
    return()
  endif()
  set(kind "${CMAKE_MATCH_1}")
  set(arch "${CMAKE_MATCH_2}")
  set(suffix "${CMAKE_MATCH_3}")

  _gpuguard_cuda_jetson_architectures(tegra)
  set(thor 101 110) # One chip, renamed in CUDA 13.
  math(EXPR arch_major "${arch} / 10")
  math(EXPR gpu_major "${gpu} / 10")

  if(arch EQUAL gpu OR (arch IN_LIST thor AND gpu IN_LIST thor))
    set(${out} TRUE PARENT_SCOPE)
  elseif(arch GREATER gpu OR suffix STREQUAL "a")
    return()
  elseif(kind STREQUAL "compute" AND suffix STREQUAL "")
    set(${out} TRUE PARENT_SCOPE)
  elseif(arch_major EQUAL gpu_major AND NOT arch IN_LIST tegra AND NOT gpu IN_LIST tegra)
    set(${out} TRUE PARENT_SCOPE)
  endif()
endfunction()

# Sets <out> to runs, no-image or ptx-too-new; or to driver-unknown when only PTX fits and <driver>
# is empty. <ptx_version> and <driver> are CUDA versions.
function(
  _gpuguard_cuda_judge_images
  out
  images
  gpu
  ptx_version
  driver
)
  set(result no-image)
  foreach(image IN LISTS images)
    _gpuguard_cuda_image_fits(fits "${image}" "${gpu}")
    if(NOT fits)
      continue()
    elseif(image MATCHES "^sm_")
      set(result runs)
      break()
    elseif(driver STREQUAL "")
      set(result driver-unknown)
    elseif(driver VERSION_LESS ptx_version)
      set(result ptx-too-new)
    else()
      set(result runs)
    endif()
  endforeach()
  set(${out} ${result} PARENT_SCOPE)
endfunction()

# Sets <out> to the images on the fatbinary command in a compiler's dry run: machine code, then PTX,
# then link-time IR (lto_80).
function(_gpuguard_cuda_parse_images out text)
  string(REGEX REPLACE "--image3=kind=elf,sm=" "--image=profile=sm_" text "${text}")
  string(REGEX REPLACE "--image3=kind=ptx,sm=" "--image=profile=compute_" text "${text}")
  string(REGEX REPLACE "--image3=kind=nvvm,sm=" "--image=profile=lto_" text "${text}")
  set(images "")
  foreach(kind sm compute lto)
    string(REGEX MATCHALL "--image=profile=${kind}_[0-9]+[af]?" found "${text}")
    list(TRANSFORM found REPLACE "^--image=profile=" "")
    list(SORT found COMPARE NATURAL)
    list(APPEND images ${found})
  endforeach()
  list(REMOVE_DUPLICATES images)
  set(${out} "${images}" PARENT_SCOPE)
endfunction()

# Sets <out> to the oldest CUDA version whose driver compiles PTX ISA <isa> (8.5).
function(_gpuguard_cuda_version_of_isa out isa)
  string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" isa "${isa}")
  math(EXPR major "${CMAKE_MATCH_1} + 4")
  set(minor "${CMAKE_MATCH_2}")
  if(major EQUAL 12 AND minor GREATER 5) # CUDA 12.6 brought no new ISA.
    math(EXPR minor "${minor} + 1")
  endif()
  set(${out} "${major}.${minor}" PARENT_SCOPE)
endfunction()

# Sets <out> to the oldest CUDA version whose driver compiles the PTX of nvcc <version>.
function(_gpuguard_cuda_version_for_nvcc out version)
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" version "${version}")
  if(version STREQUAL "12.6")
    set(version 12.5)
  endif()
  set(${out} "${version}" PARENT_SCOPE)
endfunction()
