# What the companion is made from, in a checkout or an installation's share/gpuguard.

# Sets <out> to those files, relative to <root> and sorted.
function(_gpuguard_companion_sources out root)
  string(REGEX REPLACE "[[*?]" "[\\0]" escaped "${root}")
  file(GLOB_RECURSE files RELATIVE "${root}" "${escaped}/src/*" "${escaped}/cmake/*")
  set(in_src "src/.*\\.(cpp|hpp|in|js|css|cmake|txt)")
  set(in_modules "Modules/detail/(version|setting_names|finding_ids|companion/.*)")
  list(FILTER files INCLUDE REGEX "^(${in_src}|cmake/(rules/.*|${in_modules})\\.cmake)$")
  list(FILTER files EXCLUDE REGEX "/\\.") # editors' lock files
  set(${out} "${files}" PARENT_SCOPE)
endfunction()

# Sets <out> to a hash of the names and contents of the files under <directory> that follow.
function(_gpuguard_hash_files out directory)
  set(text "")
  foreach(file IN LISTS ARGN)
    set(hash missing)
    if(EXISTS "${directory}/${file}")
      file(SHA256 "${directory}/${file}" hash)
    endif()
    string(APPEND text "${hash} ${file}\n")
  endforeach()
  string(SHA256 hash "${text}")
  set(${out} ${hash} PARENT_SCOPE)
endfunction()

# Sets <out> to a hash that two copies of the same source share, wherever they are.
function(_gpuguard_source_id out root)
  _gpuguard_companion_sources(files "${root}")
  _gpuguard_hash_files(id "${root}" ${files})
  set(${out} ${id} PARENT_SCOPE)
endfunction()
