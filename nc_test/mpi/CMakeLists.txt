# MPI programs as users write them. Each is left out where what it needs is missing.

find_package(MPI QUIET)
find_library(netcdf_mpi_LIBRARY netcdf_mpi)
find_path(netcdf_mpi_INCLUDE_DIR netcdf_par.h
  HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/netcdf/mpi/include)

if(netcdf_mpi_LIBRARY AND netcdf_mpi_INCLUDE_DIR)
  foreach(build serial parallel)
    add_executable(own_year_${build} own_year.c)
    target_include_directories(own_year_${build} PRIVATE ${netcdf_mpi_INCLUDE_DIR})
    set_target_properties(own_year_${build} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
  target_link_libraries(own_year_serial PRIVATE ${netcdf_LIBRARY} MPI::MPI_C)
  target_link_libraries(own_year_parallel PRIVATE ${netcdf_mpi_LIBRARY} MPI::MPI_C)
endif()

if(MPI_Fortran_FOUND)
  ncref_add_client(own_year_fortran own_year.f90)
endif()
if(TARGET own_year_fortran)
  target_link_libraries(own_year_fortran PRIVATE MPI::MPI_Fortran)
endif()
