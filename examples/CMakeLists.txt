add_executable(step_means step_means.c)
target_link_libraries(step_means PRIVATE ncref::netcdf)
set_target_properties(step_means PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
