/* From encoded chunks to the store's objects: each chunk alone, or in shards that are written once,
 * front to back, with their index last. */
#ifndef NCREF_WRITE_OUTPUT_OBJECTS_H
#define NCREF_WRITE_OUTPUT_OBJECTS_H

#include "io/write.h"
#include "write/output/encode.h"
#include "write/output/uploads.h"

/* Some of an array's objects. The caller zeroes it and fills the first part. One thread uses it at
 * a time. */
struct ncref_objects {
    const struct ncref_output_array *array;
    struct ncref_uploads *uploads;
    bool streams; /* the objects are shards that are too large to put together in memory */
    struct ncref_writer_options writer_options; /* for a shard that is streamed */

    struct ncref_map shards; /* those that were begun, by their numbers */
    struct ncref_buf key;
};

/* May take the chunks' bytes over. Each chunk comes once, also one that is left out. A shard whose
 * chunks do not come in one run is streamed in any case. */
int ncref_objects_add(struct ncref_objects *objects, struct ncref_output_chunk *chunks,
                      size_t count, struct ncref_error *err);

/* Discards the shards that are not complete. */
void ncref_objects_reset(struct ncref_objects *objects);

#endif
