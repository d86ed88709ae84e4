# A verb is NAME.c, or a folder NAME that holds verb.c. A folder with a CMakeLists.txt makes the
# layer ncref_NAME there, with the libraries that it needs.
file(GLOB verb_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
file(GLOB verb_folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */verb.c)
file(GLOB layers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)

list(TRANSFORM layers REPLACE "/.*" "")
foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()
list(TRANSFORM layers PREPEND ncref_)

set(verbs ${verb_files} ${verb_folders})
list(TRANSFORM verbs REPLACE "[/.].*" "")
list(SORT verbs)
foreach(verb IN LISTS verbs)
  string(APPEND verb_declarations "extern const struct ncref_verb ncref_verb_${verb};\n")
  string(APPEND verb_addresses "&ncref_verb_${verb}, ")
endforeach()
configure_file(program/verbs.c.in verbs.c @ONLY)

# All of the command but main().
add_library(ncref_command STATIC program/command.c ${CMAKE_CURRENT_BINARY_DIR}/verbs.c
            ${verb_files})
target_link_libraries(ncref_command PUBLIC ${layers} ncref_settings ncref_verify)
set_target_properties(ncref_command PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)

add_executable(ncref_program program/main.c)
target_link_libraries(ncref_program PRIVATE ncref_command)
set_target_properties(ncref_program PROPERTIES
  OUTPUT_NAME ncref
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ncref
  ${NCREF_RPATH})
install(TARGETS ncref_program DESTINATION ${CMAKE_INSTALL_LIBDIR}/ncref)

add_executable(ncref_launcher program/launcher.c env.c)
target_link_libraries(ncref_launcher PRIVATE ncref_run)
target_link_options(ncref_launcher PRIVATE LINKER:--as-needed)
set_target_properties(ncref_launcher PROPERTIES OUTPUT_NAME ncref)
add_dependencies(ncref_launcher ncref_program ncref_loader ncref_hdf5_helper ncref_netcdf_helper)
install(TARGETS ncref_launcher)

if(MPI_C_FOUND)
  add_executable(ncref-mpi program/mpi_main.c)
  target_link_libraries(ncref-mpi PRIVATE ncref_command MPI::MPI_C)
  set_target_properties(ncref-mpi PROPERTIES ${NCREF_RPATH})
  install(TARGETS ncref-mpi COMPONENT mpi)
endif()
