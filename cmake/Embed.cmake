# Generates `name`.inc for the source `consumer` to include: a list of {key, text} for the files that match `pattern`, so
# that the program needs no data files. `key_component` is STEM or FILENAME.
function(impasto_embed name pattern key_component consumer)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file ${files})
    cmake_path(GET file ${key_component} key)
    file(READ ${file} text)
    string(APPEND entries "{\"${key}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "@entries@" @ONLY)
  set_source_files_properties(${consumer} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
endfunction()

# Lets the source `consumer` include assets/`name`.safetensors. The hash invalidates compiler caches when the file changes.
function(impasto_embed_asset name consumer)
  set(file ${PROJECT_SOURCE_DIR}/assets/${name}.safetensors)
  file(MD5 ${file} hash)
  string(TOUPPER IMPASTO_${name} prefix)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  set_source_files_properties(${consumer} PROPERTIES COMPILE_DEFINITIONS "${prefix}_FILE=\"${file}\";${prefix}_HASH=\"${hash}\"")
endfunction()
