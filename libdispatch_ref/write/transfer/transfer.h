/* Moves the values of a plan from its source to the destination. */
#ifndef NCREF_WRITE_TRANSFER_TRANSFER_H
#define NCREF_WRITE_TRANSFER_TRANSFER_H

#include "read/reader.h"
#include "write/destination/destination.h"
#include "write/plan/plan.h"

/* What one of a copy's processes does. All but `index` is the same in each. */
struct ncref_copy_share {
    size_t index, count;
    uint64_t memory_bytes;
    uint64_t threads;
    const atomic_int *stop_signal; /* the transfer fails once this is not 0; may be null */
};

/* Writes one share of every array's objects, but for those that are written already. */
int ncref_transfer_share(const struct ncref_copy_plan *plan,
                         const struct ncref_destination *destination, struct ncref_copy_share share,
                         struct ncref_error *err);

struct ncref_copy_reader {
    const struct ncref_dataset *source;
    struct ncref_reader *engine;
    uint64_t decoding_bytes; /* for the chunks that one call decodes by itself */
};

/* Reads a box of the source into `values`, in C order. */
int ncref_copy_read(const struct ncref_copy_reader *reader, const struct ncref_copy_array *array,
                    const struct ncref_region *box, void *values, struct ncref_error *err);

#endif
