# Writes the headers that hand the companion what is kept in other languages.
include(../cmake/Modules/detail/finding_ids.cmake)
include(../cmake/Modules/detail/setting_names.cmake)

function(generate_names)
  _gpuguard_setting_names(test_time_settings tests)
  _gpuguard_setting_names(test_time_switches tests switch)
  _gpuguard_setting_names(id_list_settings ids)
  _gpuguard_setting_names(all_settings)
  _gpuguard_finding_ids(finding_ids)
  foreach(
    list
    IN
    ITEMS test_time_settings test_time_switches id_list_settings all_settings finding_ids
  )
    list(TRANSFORM ${list} REPLACE ".+" "\"\\0\"")
    list(JOIN ${list} ", " ${list})
  endforeach()
  configure_file(model/names.hpp.in generated/model/names.hpp @ONLY)
endfunction()

function(generate_assets)
  foreach(name IN ITEMS page.css timeline.css page.js)
    file(READ report/${name} ${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${name})
  endforeach()
  configure_file(report/assets.hpp.in generated/report/assets.hpp @ONLY)
endfunction()

generate_names()
generate_assets()
