# gpuguard_check_cuda(DEVICE_HEAP ...): whether kernels can allocate that much with malloc or new.

# Sets <out> to the first source of <targets> that sets the heap's limit, or to "".
function(_gpuguard_cuda_source_raising_heap out targets)
  set(${out} "" PARENT_SCOPE)
  set(call "^[^/]*SetLimit *\\( *(cudaLimitMallocHeapSize|CU_LIMIT_MALLOC_HEAP_SIZE)")
  foreach(target IN LISTS targets)
    get_property(base TARGET "${target}" PROPERTY SOURCE_DIR)
    get_property(sources TARGET "${target}" PROPERTY SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${base}")
      if(EXISTS "${source}" AND NOT IS_DIRECTORY "${source}")
        file(STRINGS "${source}" lines REGEX "${call}" LIMIT_COUNT 1)
        if(NOT lines STREQUAL "")
          set(${out} "${source}" PARENT_SCOPE)
          return()
        endif()
      endif()
    endforeach()
  endforeach()
endfunction()

# Sets <out> to the advice to raise the limit to <mib>.
function(_gpuguard_cuda_fix_heap out mib)
  set(fix "call cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t{${mib}} << 20);\n")
  string(
    APPEND fix
    "Each rank must do so after cudaSetDevice and before any kernel that allocates. "
  )
  string(APPEND fix "Many small blocks can need twice as much.")
  set(${out} "${fix}" PARENT_SCOPE)
endfunction()

# Sets <out> to the output of try_compile/cuda_heap.cu for <mib>, or to "" and <out>_problem to why
# it cannot run. It is built for the GPUs, so that wrong architectures do not hide its answer.
function(_gpuguard_cuda_run_heap_probe out mib cuda_directory)
  set(${out} "" PARENT_SCOPE)
  if(NOT machine_gpus)
    set(${out}_problem "${machine_problem}" PARENT_SCOPE)
  elseif(NOT machine_is_real)
    set(${out}_problem "no kernel can run on a described machine" PARENT_SCOPE)
  elseif(cuda_directory STREQUAL "")
    set(${out}_problem "the CUDA language is not enabled" PARENT_SCOPE)
  else()
    _gpuguard_cuda_cover_gpus(architectures "")
    _gpuguard_cuda_architecture_flags(flags "${architectures}")
    _gpuguard_cuda_run_kernel(output cuda_heap "${flags}" "${cuda_directory}" ${mib})
    set(${out} "${output}" PARENT_SCOPE)
    set(${out}_problem "the probe did not see every GPU" PARENT_SCOPE)
  endif()
endfunction()

function(_gpuguard_cuda_check_heap mib cuda_directory targets)
  _gpuguard_cuda_run_heap_probe(output ${mib} "${cuda_directory}")
  set(answers "")
  set(unknown "")
  if(output STREQUAL "")
    set(unknown "${output_problem}")
  endif()
  foreach(gpu IN LISTS machine_gpus)
    if(output MATCHES "gpu=${gpu} limit=[^\r\n]*")
      list(APPEND answers "${CMAKE_MATCH_0}")
    elseif(output MATCHES "gpu=(${gpu}|any) unavailable ([^\r\n]*)")
      string(REGEX REPLACE "^([0-9]+) " "CUDA error \\1, " detail "${CMAKE_MATCH_2}")
      set(unknown "no test kernel could run: ${detail}")
    else()
      set(unknown "${output_problem}")
    endif()
  endforeach()
  if(answers MATCHES "limit=([0-9]+)")
    set(limit ${CMAKE_MATCH_1})
    _gpuguard_fact(cuda_device_heap "${limit} MiB")
  endif()

  if(answers MATCHES "gpu=([0-9]+) limit=([0-9]+) short ([^;]*)")
    _gpuguard_cuda_report_heap(${mib} ${CMAKE_MATCH_1} ${CMAKE_MATCH_2} "${CMAKE_MATCH_3}" "${targets}")
  elseif(unknown STREQUAL "")
    _gpuguard_verdict(cuda-device-heap pass "a kernel took ${mib} MiB of the ${limit} MiB heap")
  else()
    _gpuguard_verdict(cuda-device-heap unknown "${unknown}")
    if(mib GREATER_EQUAL 8)
      math(EXPR enough "${mib} + ${mib} / 4 + 8")
      _gpuguard_cuda_fix_heap(fix ${enough})
      set(text "Kernels need ${mib} MiB of device heap, and CUDA's documented default is 8 MiB.")
      _gpuguard_finding(ID cuda-device-heap SEVERITY note MESSAGE "${text}" FIX "${fix}")
    endif()
  endif()
endfunction()

# Reports that <mib> did not fit under <limit> on <gpu>. <retry> is what a higher limit gave.
function(
  _gpuguard_cuda_report_heap
  mib
  gpu
  limit
  retry
  targets
)
  set(text "A kernel could not allocate ${mib} MiB on ${machine_name_${gpu}}: the device heap is ")
  string(
    APPEND text
    "${limit} MiB, however much memory is free, and beyond it malloc and new give "
  )
  string(APPEND text "null.")
  set(source "")
  if(retry MATCHES "^enough=([0-9]+)")
    set(enough ${CMAKE_MATCH_1})
    string(APPEND text " With a limit of ${enough} MiB, it could.")
    _gpuguard_cuda_fix_heap(fix ${enough})
    _gpuguard_cuda_source_raising_heap(source "${targets}")
  else()
    string(REGEX MATCH "[0-9]+" tried "${retry}")
    string(
      APPEND text
      " Raising the limit to ${tried} MiB failed too: the GPU is too small or full."
    )
    _gpuguard_cuda_fix_heap(fix ${tried})
    string(PREPEND fix "allocate less inside kernels; or, on a GPU with the room, ")
  endif()

  if(source STREQUAL "")
    _gpuguard_finding(ID cuda-device-heap SEVERITY warning MESSAGE "${text}" FIX "${fix}")
    _gpuguard_verdict(cuda-device-heap fail "${mib} MiB does not fit the ${limit} MiB heap")
  else()
    string(APPEND text " ${source} sets a limit.")
    _gpuguard_finding(ID cuda-device-heap SEVERITY note MESSAGE "${text}" FIX "${fix}")
    cmake_path(GET source FILENAME name)
    _gpuguard_verdict(cuda-device-heap unknown "${name} sets a limit; ${enough} MiB is enough")
  endif()
endfunction()
