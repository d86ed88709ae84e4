# What is installed beside the programs, and the packages that `cpack` makes of it all.
include(CMakePackageConfigHelpers)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ncref)
install(EXPORT ncref NAMESPACE ncref:: FILE ncref-targets.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(ncref-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ncref-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ncref-config-version.cmake
  DESTINATION ${cmake_folder})

# The module file finds everything from its own place, so that the tree can move.
set(module_folder ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/ncref)
foreach(name PREFIX FULL_BINDIR FULL_LIBDIR FULL_INCLUDEDIR FULL_MANDIR)
  file(RELATIVE_PATH to_${name} ${module_folder} ${CMAKE_INSTALL_${name}})
endforeach()
configure_file(modulefile.in modulefile @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/modulefile RENAME ${PROJECT_VERSION}
  DESTINATION ${CMAKE_INSTALL_DATADIR}/modulefiles/ncref)

# The man page takes its verbs and settings from the command's help.
if(NOT NCREF_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/ncref.1)
  add_custom_command(OUTPUT ${page}
    COMMAND ${CMAKE_COMMAND} -DCOMMAND=$<TARGET_FILE:ncref_program> -DVERSION=${PROJECT_VERSION}
            -DPAGE=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/man_page.cmake
    DEPENDS ncref_program ncref.1.in man_page.cmake VERBATIM)
  add_custom_target(man_page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# Side by side as in the source, so that the manual's links and commands hold.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC
  PATTERN CMakeLists.txt EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME ncref-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The ncref project" CACHE STRING "The maintainer that packages name")
set(CPACK_PACKAGE_DESCRIPTION "Programs that use netCDF-C read remote chunks as ordinary variables,
without being changed or rebuilt.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# One .deb for each component, so that only those who want ecCodes or MPI get them.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CORE_PACKAGE_NAME ncref)
set(CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS "ca-certificates, netcdf-bin")
set(CPACK_DEBIAN_CORE_PACKAGE_SUGGESTS "ncref-grib, ncref-mpi, libnetcdf-dev")
set(CPACK_DEBIAN_GRIB_PACKAGE_DEPENDS "ncref (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_GRIB_DESCRIPTION "This adds GRIB files, and sets of their messages.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "ncref (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_DESCRIPTION "This adds ncref-mpi, the command over MPI.")
include(CPack)
