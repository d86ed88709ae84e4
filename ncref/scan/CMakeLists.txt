# It must be the libhdf5 that libnetcdf uses, since the command links both.
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
ncref_add_layer(scan USES ncref_cli ncref_join ncref_ranks ncref_read ${HDF5_C_LIBRARIES})
target_include_directories(ncref_scan SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
