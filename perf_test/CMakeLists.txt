# The regression test of element reads gets the driver by -lncref, ahead of netCDF-C.
add_executable(element_reads element_reads.c)
target_include_directories(element_reads PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(element_reads PRIVATE ncref_loader ncref::netcdf ncref::deflate m)
set_target_properties(element_reads PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
if(NOT NCREF_SANITIZE)
  add_test(NAME element_reads COMMAND element_reads)
endif()
