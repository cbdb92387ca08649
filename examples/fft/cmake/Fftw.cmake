# Defines fft_fftw, the double-precision FFTW3 library. Distributions ship no CMake package for it.
find_path(FFTW_INCLUDE_DIR fftw3.h)
find_library(FFTW_LIBRARY fftw3)
if(NOT FFTW_INCLUDE_DIR OR NOT FFTW_LIBRARY)
  message(
    FATAL_ERROR
    "The FFT tests compare with FFTW3, which was not found. Install it (libfftw3-dev on Debian "
    "and Ubuntu), or add its prefix to CMAKE_PREFIX_PATH."
  )
endif()

add_library(fft_fftw UNKNOWN IMPORTED)
set_target_properties(
  fft_fftw
  PROPERTIES IMPORTED_LOCATION "${FFTW_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${FFTW_INCLUDE_DIR}"
)
