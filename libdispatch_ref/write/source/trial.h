/* A bucket cannot swap two stores, so an old one is deleted before the new one is written. A trial
 * reads some of the source's chunks before that, so that the read engine's checks fail early. */
#ifndef NCREF_WRITE_SOURCE_TRIAL_H
#define NCREF_WRITE_SOURCE_TRIAL_H

#include "write/plan/plan.h"

struct ncref_trial_chunk {
    const struct ncref_copy_array *array;
    const struct ncref_segment *segment;
    uint64_t number;
};

/* Starts zeroed. The caller frees `chunks`. */
struct ncref_trial {
    struct ncref_trial_chunk *chunks;
    size_t count, capacity;
};

int ncref_trial_add(struct ncref_trial *trial, struct ncref_trial_chunk chunk,
                    struct ncref_error *err);

/* Decodes the chunks that were added and the first of each array, or all chunks of a small copy. */
int ncref_trial_run(struct ncref_trial *trial, const struct ncref_copy_plan *plan,
                    bool is_source_local, struct ncref_error *err);

#endif
