ncref_add_layer(model USES ncref_io ncref_plugins)
# With traps to honour, the compiler will not vectorise a loop that compares floats.
set_source_files_properties(types.c elements.c packing.c
  PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
