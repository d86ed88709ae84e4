ncref_find_library(curl curl/curl.h curl)
ncref_find_library(expat expat.h expat)
ncref_find_library(zlib zlib.h z)
ncref_add_layer(io USES ncref_base ncref::curl ncref::expat ncref::zlib)
