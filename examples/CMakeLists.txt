add_executable(step_means step_means.c)
target_link_libraries(step_means PRIVATE ncref::netcdf)
set_target_properties(step_means PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(MPI_C_FOUND)
  add_executable(winter_extremes winter_extremes.c)
  target_link_libraries(winter_extremes PRIVATE ncref::netcdf MPI::MPI_C m)
  set_target_properties(winter_extremes PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()
