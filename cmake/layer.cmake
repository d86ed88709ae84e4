# Makes the static library ncref_NAME of the C files in a folder and its subfolders.
#   ncref_add_layer(NAME [FOLDER dir] [USES layers and libraries...])
function(ncref_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" FOLDER USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${layer_FOLDER}/*.c)
  add_library(ncref_${name} STATIC ${sources})
  target_link_libraries(ncref_${name} PUBLIC ${layer_USES})
  set_target_properties(ncref_${name} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)
endfunction()
