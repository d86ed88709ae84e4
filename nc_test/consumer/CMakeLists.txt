# A user's project, which scripts/check-packages builds against an installed ncref. It is the
# hardest case: netCDF-C comes first, and only a shared library calls it, as in a Fortran program.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

find_package(ncref 0.1 REQUIRED)
find_library(netcdf netcdf REQUIRED)

add_library(means SHARED ../../examples/step_means.c)
target_link_libraries(means PRIVATE ${netcdf})

file(WRITE ${PROJECT_BINARY_DIR}/empty.c "")
add_executable(step_means ${PROJECT_BINARY_DIR}/empty.c)
target_link_libraries(step_means PRIVATE means ${netcdf} ncref::ncref)
target_link_options(step_means PRIVATE LINKER:--as-needed)
