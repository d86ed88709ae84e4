# find_package(ncref) defines ncref::ncref. Link it beside netCDF-C, in either order.
if(TARGET ncref::ncref)
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/ncref-targets.cmake")

# CMake puts link options ahead of all libraries, so this one's nc_open is found before netCDF-C's.
# The linker must also keep it for a program that calls nc_open only through another library.
set_property(TARGET ncref::ncref APPEND PROPERTY INTERFACE_LINK_OPTIONS
  "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:ncref::ncref>,--pop-state")
