# The helper programs, a folder each. Only they link libhdf5 and netCDF-C.
add_library(ncref_helpers STATIC runtime.c)
target_link_libraries(ncref_helpers PUBLIC ncref_base)
target_include_directories(ncref_helpers PUBLIC ${PROJECT_SOURCE_DIR}/ncref)
set_target_properties(ncref_helpers PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)

# Makes lib/ncref/NAME-helper of the folder NAME and the libraries that follow.
function(ncref_add_helper name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_executable(ncref_${name}_helper ${sources})
  target_link_libraries(ncref_${name}_helper PRIVATE ncref_helpers ${ARGN})
  target_link_options(ncref_${name}_helper PRIVATE LINKER:--as-needed)
  set_target_properties(ncref_${name}_helper PROPERTIES
    OUTPUT_NAME ${name}-helper
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ncref
    ${NCREF_RPATH})
  install(TARGETS ncref_${name}_helper DESTINATION ${CMAKE_INSTALL_LIBDIR}/ncref)
endfunction()

find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
ncref_add_helper(hdf5 ncref_sources ${HDF5_C_LIBRARIES})
target_include_directories(ncref_hdf5_helper SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})

ncref_add_helper(netcdf ncref_verify ncref::netcdf)
