ncref_add_layer(base USES ncref::crypto Threads::Threads m)
target_include_directories(ncref_base PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/libdispatch_ref)
target_include_directories(ncref_base SYSTEM PUBLIC ${netcdf_INCLUDE_DIR})
