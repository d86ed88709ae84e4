cmake_minimum_required(VERSION 3.20)
project(ncref VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Kerchunk reference sets and Zarr stores as netCDF data sets")

set(NCREF_CACHE_DEFAULT 64M CACHE STRING "Default of the CACHE_DEFAULT setting")
set(NCREF_CACHE_CAP 1G CACHE STRING "Default of the CACHE_CAP setting")
set(NCREF_CACHE_TOTAL "" CACHE STRING "Default of CACHE_TOTAL; empty to follow the machine")
set(NCREF_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
option(NCREF_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(CTest)
include(cmake/compiler.cmake)
include(cmake/libraries.cmake)
include(cmake/layer.cmake)

# The build tree has the layout of an installed one, so that the parts find each other in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_subdirectory(libdispatch_ref)
add_subdirectory(plugins)
add_subdirectory(ncref)
add_subdirectory(examples)
if(BUILD_TESTING)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  else()
    unset(CMAKE_Fortran_COMPILER CACHE) # look again, as scripts/test may have installed one
  endif()
  include(cmake/testing.cmake)
  add_subdirectory(nc_test)
  add_subdirectory(perf_test)
endif()
