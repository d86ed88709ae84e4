ncref_find_library(deflate libdeflate.h deflate)
ncref_find_library(zstd zstd.h zstd)
ncref_find_library(blosc blosc.h blosc)
ncref_find_library(lz4 lz4.h lz4)
ncref_find_library(bz2 bzlib.h bz2)
ncref_find_library(lzf liblzf/lzf.h lzf)
ncref_find_library(lzma lzma.h lzma)
ncref_find_library(aec libaec.h aec)
ncref_find_library(snappy snappy-c.h snappy)
ncref_find_library(sz szlib.h sz)

ncref_add_layer(plugins USES ncref_base ${CMAKE_DL_LIBS}
  ncref::deflate ncref::zstd ncref::blosc ncref::lz4 ncref::bz2 ncref::lzf ncref::lzma
  ncref::aec ncref::snappy ncref::sz)

# What is in modules/ is loaded at run time, and is no part of the layer.
get_target_property(sources ncref_plugins SOURCES)
list(FILTER sources EXCLUDE REGEX "/modules/[^/]*$")
set_target_properties(ncref_plugins PROPERTIES SOURCES "${sources}")

find_path(eccodes_INCLUDE_DIR eccodes.h)
find_path(eccodes_CONFIG_DIR eccodes_config.h)
find_library(eccodes_LIBRARY eccodes)
if(NCREF_ECCODES AND eccodes_INCLUDE_DIR AND eccodes_CONFIG_DIR AND eccodes_LIBRARY)
  add_library(ncref_grib MODULE modules/grib.c)
  target_include_directories(ncref_grib PRIVATE ${PROJECT_SOURCE_DIR}
    ${PROJECT_SOURCE_DIR}/libdispatch_ref)
  target_include_directories(ncref_grib SYSTEM PRIVATE ${eccodes_INCLUDE_DIR} ${eccodes_CONFIG_DIR})
  target_link_libraries(ncref_grib PRIVATE ${eccodes_LIBRARY} Threads::Threads m)
  set_target_properties(ncref_grib PROPERTIES
    PREFIX ""
    OUTPUT_NAME grib
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ncref
    ${NCREF_RPATH})
  install(TARGETS ncref_grib DESTINATION ${CMAKE_INSTALL_LIBDIR}/ncref COMPONENT grib)
else()
  message(STATUS "Without ecCodes, GRIB will not read")
endif()
