/* The chunks of a set, read as a program would and held against what netCDF-C reads from their
 * target. They are queued, and compared a batch at a time. */
#ifndef NCREF_VERIFY_COMPARE_H
#define NCREF_VERIFY_COMPARE_H

#include "read/reader.h"
#include "verify/pairing.h"

struct ncref_comparison {
    struct ncref_error problem; /* its code is NC_NOERR if there is none */
    bool is_partial;            /* some or all of it was only decoded */
    uint64_t equal_values;
};

/* The caller zeroes it and fills the first part. */
struct ncref_comparer {
    struct ncref_reader *reader;
    /* Called for each chunk, in the order that they were queued. */
    void (*take_outcome)(void *context, const struct ncref_shown_chunk *chunk,
                         const struct ncref_comparison *outcome);
    void *context;
    struct ncref_netcdf netcdf;

    struct ncref_error crash; /* or hang, which closed its file early; the caller clears it */
    struct ncref_queued_slab *slabs;
    size_t slab_count;
    size_t slab_capacity;
    size_t queued_bytes;
    struct ncref_comparison outcome; /* so far, of a chunk that has more slabs to come */
    struct ncref_block ours;
    struct ncref_block unpacked;
};

/* `original` is the target that `netcdf` has open, or null to only decode the chunk. These fail
 * only for a lack of memory or processes. Flush before that target is closed. */
int ncref_compare_chunk(struct ncref_comparer *comparer, const struct ncref_shown_chunk *chunk,
                        const struct ncref_original *original, struct ncref_error *err);
int ncref_comparer_flush(struct ncref_comparer *comparer, struct ncref_error *err);

/* Takes the status of a call to `netcdf`. Keeps a crash or hang in `crash`, and returns any other
 * failure. */
int ncref_comparer_keep_crash(struct ncref_comparer *comparer, int status,
                              const struct ncref_error *err);
void ncref_comparer_reset(struct ncref_comparer *comparer);

#endif
