/* Writes a data set as a Zarr store (docs/reference/copy.md). docs/architecture.md describes the
 * parts.
 *
 * Copies share nothing but the pool and the network, so several may run at once. */
#ifndef NCREF_WRITE_COPY_H
#define NCREF_WRITE_COPY_H

#include "write/transfer/transfer.h"

/* The whole copy, in this process and within `memory_bytes`. `destination` is a path or URL as a
 * user types it. */
int ncref_copy(const struct ncref_dataset *source, const char *destination,
               const struct ncref_copy_options *options, uint64_t memory_bytes,
               const struct ncref_observer *observer, struct ncref_error *err);

/* The same in steps, for several processes that each write a share. All of them end a step before
 * any starts the next:
 *
 *   1. All call ncref_copy_new and ncref_copy_plan.
 *   2. The first calls ncref_copy_start, and sends the state to the others.
 *   3. The others call ncref_copy_join.
 *   4. Steps 2 and 3 are repeated with ncref_copy_prepare.
 *   5. All unite their ncref_copy_written, call ncref_copy_transfer, and unite it again.
 *   6. The first calls ncref_copy_finish. */
struct ncref_copy;

/* Checks the options, and borrows all arguments. The caller frees *copy, also after a failure. */
int ncref_copy_new(const char *destination, const struct ncref_copy_options *options,
                   const struct ncref_observer *observer, struct ncref_copy **copy,
                   struct ncref_error *err);
void ncref_copy_free(struct ncref_copy *copy);

int ncref_copy_plan(struct ncref_copy *copy, const struct ncref_dataset *source,
                    struct ncref_error *err);
/* Checks the source and locks the destination. */
int ncref_copy_start(struct ncref_copy *copy, struct ncref_copy_state *state,
                     struct ncref_error *err);
/* Makes room in the destination, or resumes. */
int ncref_copy_prepare(struct ncref_copy *copy, struct ncref_copy_state *state,
                       struct ncref_error *err);
/* Fails unless this process has made the same plan, and sees the same destination. */
int ncref_copy_join(struct ncref_copy *copy, const struct ncref_copy_state *state, size_t share,
                    struct ncref_error *err);
/* A bit for each chunk or shard that is known to be written. */
void *ncref_copy_written(const struct ncref_copy *copy, size_t *size);
int ncref_copy_transfer(struct ncref_copy *copy, struct ncref_copy_share share,
                        struct ncref_error *err);
/* Checks that the source is as it was, and publishes the store. */
int ncref_copy_finish(struct ncref_copy *copy, struct ncref_error *err);

#endif
