# The error for a declaration that matches nothing, at configure time or when ctest starts.

function(_gpuguard_no_such_test kind text)
  set(keyword TESTS)
  if(kind STREQUAL "pattern")
    set(keyword MATCHING)
  endif()
  message(
    FATAL_ERROR
    "gpuguard_set_test_needs: ${keyword} '${text}' matches no test.\n"
    "A right form, with names as `ctest -N` lists them:\n"
    "  gpuguard_set_test_needs(TESTS fft2d fft3d GPU_MEMORY 1GiB)   # or MATCHING \"^fft\"\n"
  )
endfunction()
