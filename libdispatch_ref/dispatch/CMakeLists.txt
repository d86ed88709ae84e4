# The driver. Undefined symbols are errors and netCDF-C is not linked, so it cannot come to depend
# on one version of that. The host keeps its table and it runs threads, so it is never unloaded.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ncref_driver MODULE ${sources})
target_link_libraries(ncref_driver PRIVATE ncref_settings ncref_open ncref_write)
target_link_options(ncref_driver PRIVATE
  LINKER:--no-undefined,--as-needed,--exclude-libs,ALL,-z,nodelete)
set_target_properties(ncref_driver PROPERTIES
  PREFIX ""
  OUTPUT_NAME driver
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ncref
  ${NCREF_RPATH})
install(TARGETS ncref_driver DESTINATION ${CMAKE_INSTALL_LIBDIR}/ncref)
