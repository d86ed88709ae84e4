# A user's project, which scripts/check-packages builds against an installed ncref. It names
# netCDF-C first, and links with --as-needed.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

find_package(ncref 0.1 REQUIRED)
find_library(netcdf netcdf REQUIRED)
add_link_options(LINKER:--as-needed)

add_executable(direct ../../examples/step_means.c)
target_link_libraries(direct PRIVATE ${netcdf} ncref::ncref)

# Only a shared library calls netCDF-C, as in a Fortran program.
add_library(means SHARED ../../examples/step_means.c)
target_link_libraries(means PRIVATE ${netcdf})
file(WRITE ${PROJECT_BINARY_DIR}/empty.c "")
add_executable(indirect ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(indirect PRIVATE ncref::ncref means)
