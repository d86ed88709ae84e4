ncref_add_layer(base USES ncref::crypto Threads::Threads m ${CMAKE_DL_LIBS})
target_include_directories(ncref_base PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/libdispatch_ref)
target_include_directories(ncref_base SYSTEM PUBLIC ${netcdf_INCLUDE_DIR})

file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(ncref_base PRIVATE NCREF_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
