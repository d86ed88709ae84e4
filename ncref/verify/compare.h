/* One chunk of a set, read as a program would and held against its source. */
#ifndef NCREF_VERIFY_COMPARE_H
#define NCREF_VERIFY_COMPARE_H

#include "read/reader.h"
#include "verify/original.h"

/* The caller zeroes it and sets `reader`. */
struct ncref_comparer {
    struct ncref_reader *reader;
    struct ncref_block ours;
    struct ncref_block theirs;
    struct ncref_block unpacked;
};

struct ncref_shown_chunk {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    uint64_t number;
    struct ncref_range range; /* in its target */
};

/* Fails if the chunk cannot be read or is not what `original` holds there. `original` may be null.
 */
int ncref_compare_chunk(struct ncref_comparer *comparer, const struct ncref_shown_chunk *chunk,
                        const struct ncref_original *original, bool *was_compared,
                        struct ncref_error *err);
void ncref_comparer_reset(struct ncref_comparer *comparer);

#endif
