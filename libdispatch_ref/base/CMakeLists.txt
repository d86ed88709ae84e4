ncref_add_layer(base USES ncref::crypto Threads::Threads m)
target_include_directories(ncref_base PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/libdispatch_ref)
target_include_directories(ncref_base SYSTEM PUBLIC ${netcdf_INCLUDE_DIR})
target_compile_definitions(ncref_base PRIVATE
  NCREF_BUILT_CACHE_DEFAULT="${NCREF_CACHE_DEFAULT}"
  NCREF_BUILT_CACHE_CAP="${NCREF_CACHE_CAP}"
  NCREF_BUILT_CACHE_TOTAL="${NCREF_CACHE_TOTAL}")
