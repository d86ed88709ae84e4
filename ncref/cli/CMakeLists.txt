ncref_add_layer(cli USES ncref_base)
target_include_directories(ncref_cli PUBLIC ${PROJECT_SOURCE_DIR}/ncref)
