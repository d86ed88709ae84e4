/* How an array is stored in the output: its chunks, shards, byte order and codecs. */
#ifndef NCREF_WRITE_PLAN_ENCODING_H
#define NCREF_WRITE_PLAN_ENCODING_H

#include "write/plan/plan.h"

/* The caller zeroes it and fills the first part. */
struct ncref_encoding {
    const char *dim_names[NCREF_MAX_RANK]; /* null for an axis without one */
    /* Somebody chose the source's byte order and chunks, so they stay even if they are awkward. */
    bool keeps_layout;

    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t object[NCREF_MAX_RANK]; /* the shape of a shard, or else of a chunk */
    size_t element_size;
    bool is_text, is_sharded;
    struct ncref_copy_codec codec;
    struct ncref_item *codecs, *compressor;
    union ncref_value absent;
    struct ncref_zarr_layout zarr; /* all that, as the exporter takes it */
};

/* Also sets the array's `main` and `passes`. The caller resets `encoding`, also after a failure. */
int ncref_encoding_choose(struct ncref_encoding *encoding, struct ncref_copy_array *array,
                          struct ncref_plan_options *options, struct ncref_error *err);
void ncref_encoding_reset(struct ncref_encoding *encoding);

#endif
