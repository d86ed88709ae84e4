/* Reading a few values before an old store is deleted, so that the read engine's checks fail early.
 */
#ifndef NCREF_COPY_DESTINATION_TRIAL_H
#define NCREF_COPY_DESTINATION_TRIAL_H

#include "copy/plan/plan.h"

struct ncref_trial_chunk {
    const struct ncref_var *var;
    const struct ncref_segment *segment;
    uint64_t number;
};

/* Starts zeroed. */
struct ncref_trial {
    struct ncref_trial_chunk *chunks;
    size_t count, capacity;
};

int ncref_trial_add(struct ncref_trial *trial, struct ncref_trial_chunk chunk,
                    struct ncref_error *err);
/* Reads one value of each chunk. */
int ncref_trial_run(const struct ncref_trial *trial, const struct ncref_dataset *source,
                    bool is_source_local, struct ncref_error *err);
void ncref_trial_reset(struct ncref_trial *trial);

#endif
