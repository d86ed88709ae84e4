# A driver that differs from the real one by this folder and by one row in its table of sources.
# The linker takes that table, and so has no need of the one in the library.
set(table_path ${PROJECT_SOURCE_DIR}/libdispatch_ref/open/table.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table_path})
file(READ ${table_path} table)
string(REPLACE "ROW(kerchunk)" "ROW(kerchunk) ROW(toy)" table "${table}")
file(GENERATE OUTPUT table.c CONTENT "${table}")

add_library(toy_driver MODULE
  source.c ${CMAKE_CURRENT_BINARY_DIR}/table.c $<TARGET_OBJECTS:ncref_driver>)
target_link_libraries(toy_driver PRIVATE $<TARGET_PROPERTY:ncref_driver,LINK_LIBRARIES>)
target_link_options(toy_driver PRIVATE $<TARGET_PROPERTY:ncref_driver,LINK_OPTIONS>)
set_target_properties(toy_driver PROPERTIES
  PREFIX "" OUTPUT_NAME driver LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
