# Parts that do not belong together: another toolkit's files, or another C++ library than nvcc's.
# These functions read the uses_* and host_* variables.

# Reports headers and libraries of another toolkit than nvcc's, and sets <out> to whether it did.
function(_gpuguard_toolchain_check_toolkit out)
  set(${out} FALSE PARENT_SCOPE)
  _gpuguard_cuda_toolkit_version(toolkit)
  string(REGEX MATCH "^[0-9]+" toolkit_major "${toolkit}")
  set(releases "")

  foreach(directory IN LISTS uses_includes)
    # CMake leaves the system's directories off the command line, so nvcc's own headers win.
    if(NOT EXISTS "${directory}/cuda_runtime_api.h" OR directory MATCHES "^/usr/include/?$")
      continue()
    endif()
    get_filename_component(directory "${directory}" REALPATH)
    if(directory STREQUAL host_include)
      continue()
    endif()
    file(
      STRINGS "${directory}/cuda_runtime_api.h"
      line
      REGEX "^#define +CUDART_VERSION "
      LIMIT_COUNT 1
    )
    string(REGEX MATCH "[0-9]+" number "${line}")
    _gpuguard_toolchain_release(release "${number}")
    if(release AND NOT release STREQUAL toolkit)
      list(APPEND releases ${release})
      list(APPEND parts_${release} "the headers in ${directory}")
    endif()
  endforeach()

  set(libraries "${uses_links}")
  list(
    FILTER libraries
    INCLUDE
    REGEX "^/.*/lib(cudart|cufft|cublas|curand|cusolver|cusparse|nvrtc)[^/]*$"
  )
  foreach(library IN LISTS libraries)
    # The others have version numbers of their own, so go by the runtime that came with them.
    _gpuguard_toolchain_library_version(version "${library}" cudart)
    if(NOT version MATCHES "^([0-9]+)(\\.[0-9]+)?(\\.[0-9]+)?")
      continue()
    endif()
    set(major "${CMAKE_MATCH_1}")
    set(release "${major}")
    # A shorter name is the soname, which is 11.0 for all of CUDA 11.
    if(NOT "${CMAKE_MATCH_3}" STREQUAL "")
      string(APPEND release "${CMAKE_MATCH_2}")
    endif()
    # Within a major release, only a runtime older than the compiler can lack something.
    set(older FALSE)
    if(
      library MATCHES "/libcudart[^/]*$"
      AND NOT release STREQUAL major
      AND release VERSION_LESS toolkit
    )
      set(older TRUE)
    endif()
    if(older OR NOT major EQUAL toolkit_major)
      list(APPEND releases ${release})
      list(APPEND parts_${release} "${library}")
    endif()
  endforeach()

  list(REMOVE_DUPLICATES releases)
  foreach(release IN LISTS releases)
    list(REMOVE_DUPLICATES parts_${release})
    list(JOIN parts_${release} " and " parts)
    _gpuguard_toolchain_report_mixed(warning "${parts}" ${release})
    set(${out} TRUE PARENT_SCOPE)
  endforeach()
endfunction()

# Compares the standard libraries of nvcc's host compiler and of the C++ compiler, and sets <out> to
# whether they cannot go into one program. Two different compilers are no fault in themselves.
function(_gpuguard_toolchain_check_cxx out directories)
  set(${out} FALSE PARENT_SCOPE)
  # What targets choose for themselves, the directory's flags do not show.
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES "^(GNU|Clang)$" OR uses_options MATCHES "CXX11_ABI|-stdlib")
    return()
  endif()
  # Nor do they show the target and the installation of GCC that CMake names to Clang.
  if(CMAKE_SYSROOT OR CMAKE_CXX_COMPILER_TARGET OR CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN)
    return()
  endif()
  separate_arguments(words NATIVE_COMMAND "${CMAKE_CXX_COMPILER_ARG1} ${CMAKE_CXX_FLAGS}")
  _gpuguard_toolchain_survey(cxx "${CMAKE_CXX_COMPILER}" ${words} -x c++)
  set(text "nvcc's host compiler is ${host_name} and the C++ compiler is ${cxx_name}")
  set(
    consequence
    "A function that passes a std::string between CUDA and C++ sources will not link."
  )
  set(severity warning)
  if((cxx_libcxx AND host_libstdcxx) OR (cxx_libstdcxx AND host_libcxx))
    string(APPEND text "; one uses libc++ and the other libstdc++. ${consequence}")
    set(fix "build both with libstdc++: take -stdlib=libc++ out of the flags")
  elseif(cxx_abi MATCHES "^[01]$" AND host_abi MATCHES "^[01]$" AND NOT cxx_abi EQUAL host_abi)
    string(APPEND text ", with _GLIBCXX_USE_CXX11_ABI ${host_abi} and ${cxx_abi}. ${consequence}")
    string(STRIP "$CACHE{CMAKE_CUDA_FLAGS} -D_GLIBCXX_USE_CXX11_ABI=${cxx_abi}" flags)
    string(REGEX REPLACE "-D_GLIBCXX_USE_CXX11_ABI=${host_abi} *" "" flags "${flags}")
    _gpuguard_cuda_definition(option CMAKE_CUDA_FLAGS "${flags}")
    set(fix "configure with ${option}")
  else()
    _gpuguard_toolchain_check_link(reported "${text}" "${directories}")
    string(COMPARE EQUAL "${reported}" warning fails)
    set(${out} ${fails} PARENT_SCOPE)
    if(reported OR NOT host_libstdcxx GREATER "${cxx_libstdcxx}")
      return()
    endif()
    set(severity note)
    string(APPEND text ". CUDA sources see libstdc++ ${host_libstdcxx}, and may need symbols that ")
    string(APPEND text "the C++ compiler's libstdc++ ${cxx_libstdcxx} lacks.")
    _gpuguard_toolchain_fix_pair(fix)
  endif()
  _gpuguard_finding(ID cuda-host-compiler-mismatch SEVERITY ${severity} MESSAGE "${text}" FIX "${fix}")
  if(severity STREQUAL "warning")
    set(${out} TRUE PARENT_SCOPE)
  endif()
endfunction()
