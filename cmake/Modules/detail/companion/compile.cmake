# Compiles the companion in a build of its own, within the number of jobs that the user asked for.

# Sets <out> to the -j and -l options of the ninja that this script runs under. Ninja tells its
# commands nothing, so they are read from its command line.
function(_gpuguard_ninja_limits out)
  set(${out} "" PARENT_SCOPE)
  set(pid self)
  while(EXISTS "/proc/${pid}/status")
    file(STRINGS "/proc/${pid}/status" status REGEX "^(Name|PPid):")
    if(status MATCHES "^Name:\t(ninja|samu)")
      file(STRINGS "/proc/${pid}/cmdline" words)
      string(REGEX MATCHALL ";-v?[jl];?[0-9.]+" options "${words}")
      set(${out} ${options} PARENT_SCOPE)
      return()
    endif()
    string(REGEX MATCH "[0-9]+$" pid "${status}")
  endwhile()
endfunction()

# Builds <source> in <work> with the CMake option <choice>. Sets <out> to "" or to what went wrong.
function(_gpuguard_compile_companion out source work choice)
  # Only the job limits of MAKEFLAGS are kept. They include make's pool of job slots.
  set(make_flags "$ENV{MAKEFLAGS}")
  string(REGEX MATCHALL " (-[jl][0-9.]*|--jobserver-[^ ]+)" limits " ${make_flags}")
  list(JOIN limits "" limits)
  set(options "")
  if(generator MATCHES "Ninja")
    _gpuguard_ninja_limits(options)
  endif()
  foreach(
    name
    IN
    ITEMS CXX CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE CMAKE_BUILD_PARALLEL_LEVEL
  )
    unset(ENV{${name}})
  endforeach()
  foreach(name IN ITEMS MAKEFLAGS MFLAGS MAKELEVEL)
    unset(ENV{${name}})
  endforeach()

  string(REPLACE " Multi-Config" "" generator "${generator}")
  file(REMOVE_RECURSE "${work}")
  execute_process(
    COMMAND
      "${CMAKE_COMMAND}" -S "${source}" -B "${work}" -G "${generator}"
      "-DCMAKE_MAKE_PROGRAM=${make}" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O1
      "${choice}"
    RESULT_VARIABLE failed
    OUTPUT_VARIABLE log
    ERROR_VARIABLE log
  )
  if(NOT failed)
    set(ENV{MAKEFLAGS} "${limits}")
    execute_process(
      COMMAND "${CMAKE_COMMAND}" --build "${work}" -- ${options}
      RESULT_VARIABLE failed
      OUTPUT_VARIABLE log
      ERROR_VARIABLE log
    )
  endif()
  set(ENV{MAKEFLAGS} "${make_flags}")
  set(${out} "" PARENT_SCOPE)
  if(failed)
    set(${out} "With ${choice}:\n${log}\n" PARENT_SCOPE)
  endif()
endfunction()
