/* From stored chunks to the destination's objects: each alone, or in shards that are written once,
 * front to back, with their index last. */
#ifndef NCREF_COPY_WRITE_OBJECTS_H
#define NCREF_COPY_WRITE_OBJECTS_H

#include "copy/write/block.h"
#include "copy/write/blocking.h"
#include "copy/write/uploads.h"

/* The objects of one task. The caller zeroes it and fills the first part. One thread uses it at a
 * time. */
struct ncref_objects {
    const struct ncref_copy_array *array;
    struct ncref_blocking blocking;
    struct ncref_uploads *uploads;
    struct ncref_region region;

    struct ncref_open_shard *shards; /* for each object, once one is streamed */
};

/* Takes the pieces' bytes over, or leaves them. A shard whose pieces do not come all
 * at once is streamed, even if the task is not. */
int ncref_objects_add(struct ncref_objects *objects, struct ncref_piece *pieces, size_t count,
                      struct ncref_error *err);

/* Discards the shards that are not complete. */
void ncref_objects_reset(struct ncref_objects *objects);

#endif
