/* A nameless temporary file, for compressed chunks that wait for the rest of their values or of
 * their shard and do not fit into memory. One thread writes, and any may read and release. */
#ifndef NCREF_WRITE_PUTS_SPOOL_H
#define NCREF_WRITE_PUTS_SPOOL_H

#include "base/block.h"
#include "base/ranges.h"

#include <stdatomic.h>

/* Starts zeroed. */
struct ncref_spool {
    bool is_open;
    int fd;
    uint64_t end;
    _Atomic uint64_t used_bytes;
};

/* False if there is no room. The spool takes at most half of the space that is free. */
bool ncref_spool_write(struct ncref_spool *spool, const struct ncref_block *bytes,
                       struct ncref_range *range);
int ncref_spool_read(const struct ncref_spool *spool, struct ncref_range range,
                     struct ncref_block *bytes, struct ncref_error *err);
/* Empties the range, which may be empty already. */
void ncref_spool_release(struct ncref_spool *spool, struct ncref_range *range);
void ncref_spool_reset(struct ncref_spool *spool);

#endif
