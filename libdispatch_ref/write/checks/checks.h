/* The checks of a copy's source: that it can be read, that the copy destroys none of it, and that
 * it has not changed. */
#ifndef NCREF_WRITE_CHECKS_CHECKS_H
#define NCREF_WRITE_CHECKS_CHECKS_H

#include "write/transfer/transfer.h"

#define NCREF_PROBES_AT_ONCE 512

/* Visits the references to a box of chunks, or to all if that is null. In a source that holds its
 * chunks, those are the keys that its chunks or shards would have, and no shard's index is read. */
int ncref_each_ref_in(const struct ncref_dataset *source, const struct ncref_chunk_index *index,
                      const struct ncref_region *chunks, ncref_ref_visitor *visit, void *context,
                      struct ncref_error *err);

/* NC_EPERM if reading `location` needs anything inside the destination. */
int ncref_overlap_check_outside(const char *location, const char *destination,
                                struct ncref_error *err);
/* Fails if the source and the destination lie one inside the other. */
int ncref_overlap_check_source(const struct ncref_dataset *source, const char *destination,
                               struct ncref_error *err);
/* Fails if any array of the source, copied or not, has data inside the destination. The source may
 * reach it by another address, such as a web server's or a second mount, so each folder that it
 * reads from is asked for `token`: a file in the destination whose text is its name, which no other
 * file has. */
int ncref_overlap_check_data(const struct ncref_dataset *source, const char *destination,
                             const char *token, struct ncref_error *err);

/* Chunks of the source that are read as a test. Starts zeroed, and the caller frees `chunks`. */
struct ncref_trial {
    struct ncref_trial_chunk {
        const struct ncref_copy_array *array;
        const struct ncref_segment *segment;
        uint64_t number;
    } * chunks;
    size_t count, capacity;
    struct ncref_copy_reader reader; /* while it runs */
};

int ncref_trial_add(struct ncref_trial *trial, struct ncref_trial_chunk chunk,
                    struct ncref_error *err);
/* Decodes the chunks that were added and the first of each array, or all chunks of a small copy. */
int ncref_trial_run(struct ncref_trial *trial, const struct ncref_copy_plan *plan,
                    bool is_source_local, struct ncref_error *err);

/* Of the arrays' documents and slices. */
int ncref_digest_plan(const struct ncref_copy_plan *plan, struct ncref_sha256 *digest,
                      struct ncref_error *err);
/* Sets the state's `source_digest` and `is_source_local`. Touches only the files and objects that
 * the copy will read, and fails for one that is missing, empty or too short.
 *
 * With a `trial`, a local store's files are opened and not only listed, and the trial gets a chunk
 * of each target that has yet to be compared with its fingerprint. */
int ncref_digest_source(const struct ncref_copy_plan *plan, struct ncref_trial *trial,
                        struct ncref_copy_state *state, struct ncref_error *err);

#endif
