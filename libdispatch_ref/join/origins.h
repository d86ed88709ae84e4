/* How a set records which file each step came from. docs/sets.md describes the form. */
#ifndef NCREF_JOIN_ORIGINS_H
#define NCREF_JOIN_ORIGINS_H

#include "model/dataset.h"

#define NCREF_STEPS "_ncref_steps"

struct ncref_file_id {
    char text[17];
};

/* What those records call the file with this fingerprint. */
struct ncref_file_id ncref_file_id_of(const char *fingerprint);

/* A variable's own list of runs along a dimension, or null if that of the whole set holds for it.
 */
int ncref_origins_own_runs(const struct ncref_store *store, const char *dim_name,
                           const struct ncref_var *var, const struct ncref_item **runs,
                           struct ncref_error *err);

/* Reads one item of a list. False if it is malformed, or ends after `step_count` steps. */
bool ncref_origins_read_run(const struct ncref_item *run, uint64_t step_count, const char **id,
                            uint64_t *first, uint64_t *count);

#endif
