/* What the codecs share that wrap a DEFLATE stream. */
#ifndef NCREF_PLUGINS_INFLATE_H
#define NCREF_PLUGINS_INFLATE_H

#include "plugins/codec.h"

enum ncref_wrapper { NCREF_WRAPPER_NONE, NCREF_WRAPPER_ZLIB, NCREF_WRAPPER_GZIP };

/* The config of a codec that encodes. */
struct ncref_deflate {
    int level;
};

int ncref_deflate_configure(void *config, struct ncref_setup *setup, struct ncref_error *err);
int ncref_deflate(const struct ncref_deflate *config, enum ncref_wrapper wrapper,
                  struct ncref_pass *pass, struct ncref_error *err);
int ncref_inflate(enum ncref_wrapper wrapper, struct ncref_pass *pass, struct ncref_error *err);

#endif
