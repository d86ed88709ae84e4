/* From wanted entries to the bytes that they need. Every function needs the engine's lock. */
#ifndef NCREF_READ_LOCATE_H
#define NCREF_READ_LOCATE_H

#include "read/merge.h"

/* Wants that are fetched together. Starts zeroed but for `priority`, and must be submitted before
 * the lock is given up. */
struct ncref_batch {
    enum ncref_priority priority;
    struct ncref_want *wants;
    size_t count;
    size_t capacity;
    struct ncref_ref ref;
};

/* Asks the store where a wanted entry is. It then has arrived or failed, or waits for an index, or
 * has a want in the batch. The caller pins it. */
void ncref_locate(struct ncref_entry *entry, struct ncref_batch *batch);

/* An index is decoded or absent: locates the entries that waited for it. */
void ncref_locate_dependents(struct ncref_entry *index);

/* Starts the fetches, and leaves the batch empty. */
void ncref_batch_submit(struct ncref_batch *batch);

#endif
