ncref_add_layer(cli USES ncref_base)
target_include_directories(ncref_cli PUBLIC ${PROJECT_SOURCE_DIR}/ncref)

file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(ncref_cli PRIVATE NCREF_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
