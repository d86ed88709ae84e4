ncref_find_library(expat expat.h expat)
ncref_find_library(zlib zlib.h z)
ncref_find_library(zstd zstd.h zstd)
ncref_add_layer(sources USES ncref_model ncref::expat ncref::zlib ncref::zstd)

# glibc has iconv, but where GNU libiconv is installed, as in conda, its header hides glibc's.
find_library(iconv_LIBRARY iconv)
if(iconv_LIBRARY)
  target_link_libraries(ncref_sources PUBLIC ${iconv_LIBRARY})
endif()
