# Writes the headers that hand the companion what is kept in other languages.
include(../cmake/Modules/detail/setting_names.cmake)

function(generate_names)
  _gpuguard_setting_names(test_time_settings tests)
  _gpuguard_setting_names(test_time_switches tests switch)
  foreach(list IN ITEMS test_time_settings test_time_switches)
    list(TRANSFORM ${list} REPLACE ".+" "\"\\0\"")
    list(JOIN ${list} ", " ${list})
  endforeach()
  configure_file(model/names.hpp.in generated/model/names.hpp @ONLY)
endfunction()

generate_names()
