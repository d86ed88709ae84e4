# The regression test of element reads gets the driver by -lncref, ahead of netCDF-C.
add_executable(element_reads element_reads.c)
target_include_directories(element_reads PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(element_reads PRIVATE ncref_loader ncref::netcdf ncref::deflate m)
set_target_properties(element_reads PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
if(NOT NCREF_SANITIZE)
  add_test(NAME element_reads COMMAND element_reads)
endif()

# The benchmark's readers; scripts/benchmark runs them.
ncref_add_client(timed_reads timed_reads.c)
target_link_libraries(timed_reads PRIVATE z)

ncref_add_client(timed_reads_fortran timed_reads_fortran.f90)
if(TARGET timed_reads_fortran)
  target_link_libraries(timed_reads_fortran PRIVATE z)
endif()

ncref_add_client(timed_writes_fortran timed_writes_fortran.f90)

# The same reader on the newest netCDF-C, which is the strongest local baseline.
set(newest ${NCREF_ENVS}/nc4101)
add_executable(timed_reads_newest EXCLUDE_FROM_ALL timed_reads.c)
target_include_directories(timed_reads_newest PRIVATE ${PROJECT_SOURCE_DIR} ${netcdf_INCLUDE_DIR})
target_link_directories(timed_reads_newest PRIVATE ${newest}/lib)
target_link_options(timed_reads_newest PRIVATE LINKER:--allow-shlib-undefined)
target_link_libraries(timed_reads_newest PRIVATE -lnetcdf z)
set_target_properties(timed_reads_newest PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  EXPORT_COMPILE_COMMANDS OFF)

# The link of the cases over HTTPS, and the meter of the network thread.
add_executable(wire wire.c)
add_library(receive_meter MODULE receive_meter.c)
set_target_properties(wire receive_meter PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
