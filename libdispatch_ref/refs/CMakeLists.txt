ncref_find_library(zlib zlib.h z)
ncref_find_library(zstd zstd.h zstd)
ncref_add_layer(refs USES ncref_io ncref_plugins ncref::zlib ncref::zstd)
