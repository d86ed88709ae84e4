/* What the codecs share that store one numeric type as another. */
#ifndef NCREF_PLUGINS_RECAST_H
#define NCREF_PLUGINS_RECAST_H

#include "plugins/codec.h"
#include "plugins/numbers.h"

struct ncref_recast {
    struct ncref_dtype decoded;
    struct ncref_dtype encoded;
};

/* Reads the two types from the parameters of these names. The second defaults to the first. */
int ncref_recast_configure(struct ncref_recast *recast, struct ncref_setup *setup,
                           const char *decoded_name, const char *encoded_name,
                           struct ncref_error *err);

/* Reserves the output of a decoding pass, and gives the number of elements. */
int ncref_recast_reserve(const struct ncref_recast *recast, struct ncref_pass *pass, size_t *count,
                         struct ncref_error *err);

/* Decodes by casting alone. `recast` is a struct ncref_recast. */
int ncref_recast_decode(const void *recast, struct ncref_pass *pass, struct ncref_error *err);

#endif
