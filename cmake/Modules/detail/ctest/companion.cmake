# Provides the `gpuguard` program to a build: an installed or named one, or one built with it.

# Sets <out> to where the program is or will be, or to "" where it cannot exist.
function(_gpuguard_provide_companion out)
  _gpuguard_root(root)
  _gpuguard_setting(program EXECUTABLE)
  if(NOT program STREQUAL "")
    if(NOT IS_ABSOLUTE "${program}" OR NOT EXISTS "${program}")
      _gpuguard_bad_input(
        GpuGuard
        "GPUGUARD_EXECUTABLE is '${program}', which is not the full path of a file."
        "-DGPUGUARD_EXECUTABLE=/opt/gpuguard/bin/gpuguard"
      )
    endif()
  elseif(TARGET gpuguard_core)
    get_target_property(directory gpuguard_core BINARY_DIR)
    set(program "${directory}/gpuguard")
  elseif(EXISTS "${root}/installed-program.txt" AND NOT CMAKE_CROSSCOMPILING)
    file(STRINGS "${root}/installed-program.txt" relative)
    get_filename_component(program "${relative}" ABSOLUTE BASE_DIR "${root}")
  elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(program "${CMAKE_BINARY_DIR}/gpuguard/companion/gpuguard")
    _gpuguard_enabled(enabled)
    if(enabled)
      _gpuguard_add_companion_target("${root}" "${CMAKE_BINARY_DIR}/gpuguard/companion")
    endif()
  endif()
  set(${out} "${program}" PARENT_SCOPE)
endfunction()

# A separate build, so that it takes on none of the project's flags, languages or exports.
function(_gpuguard_add_companion_target root binary)
  set(compiler "${CMAKE_CXX_COMPILER}")
  get_filename_component(name "${compiler}" NAME)
  if(NOT CMAKE_CROSSCOMPILING AND name MATCHES "nvcc|hipcc|^mpi|^CC$")
    set(compiler "") # these would tie the launcher to CUDA or MPI libraries
  endif()
  set(toolchain "")
  if(CMAKE_CROSSCOMPILING)
    set(toolchain "${CMAKE_TOOLCHAIN_FILE}")
  endif()
  file(GLOB_RECURSE sources "${root}/src/*.?pp")
  add_custom_command(
    OUTPUT "${binary}.stamp"
    COMMAND
      "${CMAKE_COMMAND}" "-Dsource=${root}/src" "-Dbinary=${binary}" "-Dcompiler=${compiler}"
      "-Dtoolchain=${toolchain}" "-Dgenerator=${CMAKE_GENERATOR}" "-Dmake=${CMAKE_MAKE_PROGRAM}" -P
      "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/build_companion.cmake"
    DEPENDS ${sources}
    COMMENT "Building the GpuGuard companion"
    VERBATIM
  )
  add_custom_target(gpuguard_companion ALL DEPENDS "${binary}.stamp")
endfunction()
