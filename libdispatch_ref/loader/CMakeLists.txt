# The loader. Whatever it linked would be loaded into every program ahead of that program's own
# libraries, so it links libc only and takes just headers from the layers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ncref_loader SHARED ${sources})
target_include_directories(ncref_loader
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR}/libdispatch_ref)
target_include_directories(ncref_loader SYSTEM PRIVATE ${netcdf_INCLUDE_DIR})
target_link_libraries(ncref_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ncref_loader PRIVATE LINKER:--no-undefined,--as-needed,-z,nodelete)
set_target_properties(ncref_loader PROPERTIES OUTPUT_NAME ncref EXPORT_NAME ncref)
add_dependencies(ncref_loader ncref_driver)

file(RELATIVE_PATH includedir_from_libdir
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ncref.pc.in ncref.pc @ONLY)

install(TARGETS ncref_loader EXPORT ncref INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/include/ncref.h TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ncref.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
