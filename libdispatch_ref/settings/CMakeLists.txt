ncref_add_layer(settings USES ncref_io)
target_compile_definitions(ncref_settings PRIVATE
  NCREF_BUILT_CACHE_DEFAULT="${NCREF_CACHE_DEFAULT}"
  NCREF_BUILT_CACHE_CAP="${NCREF_CACHE_CAP}"
  NCREF_BUILT_CACHE_TOTAL="${NCREF_CACHE_TOTAL}")
