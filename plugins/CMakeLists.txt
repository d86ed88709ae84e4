ncref_find_library(deflate libdeflate.h deflate)
ncref_find_library(zstd zstd.h zstd)
ncref_find_library(blosc blosc.h blosc)
ncref_find_library(lz4 lz4.h lz4)
ncref_find_library(bz2 bzlib.h bz2)
ncref_find_library(lzf liblzf/lzf.h lzf)
ncref_find_library(lzma lzma.h lzma)
ncref_find_library(aec libaec.h aec)
ncref_find_library(sz szlib.h sz)

ncref_add_layer(plugins USES ncref_base ${CMAKE_DL_LIBS}
  ncref::deflate ncref::zstd ncref::blosc ncref::lz4 ncref::bz2 ncref::lzf ncref::lzma
  ncref::aec ncref::sz)
