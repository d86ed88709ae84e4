/* What the files that have changed mean for the set that is appended to. This is all the state of
 * an append. It becomes the rules of the join's inputs (inputs/inputs.h), of which the set is the
 * first. */
#ifndef NCREF_JOIN_APPEND_CHANGES_H
#define NCREF_JOIN_APPEND_CHANGES_H

#include "join/stages.h"

/* Where the set has one step of a variable from. Of several chunks, the last of these counts. */
enum ncref_step_state {
    NCREF_STEP_EMPTY,
    NCREF_STEP_INLINED, /* from a file that is not known */
    NCREF_STEP_CURRENT, /* from a file that has not changed */
    NCREF_STEP_OUTDATED,
};

/* Which files gave the set a step. */
struct ncref_step_origin {
    bool is_current;  /* one that has not changed, */
    bool is_outdated; /* and one that has */
    bool is_store;    /* one of them is a store, */
    bool is_file;     /* and one is not */
    bool is_gap;      /* the variable in hand had none there */
    bool continues;   /* the step before came from the same file */
    size_t new_input; /* the position of the input that is a changed file's new version, or 0 */
};

/* Whether all that a step of the set came from has changed, so that the step itself is gone. */
static inline bool ncref_step_is_gone(const struct ncref_step_origin *origin)
{
    return origin->is_outdated && !origin->is_current;
}

struct ncref_key_span {
    long double low, high;
};

/* Starts zeroed. */
struct ncref_changes {
    struct ncref_join_source *sources; /* of the join: the set, and then those that it lacks */
    size_t count;
    bool *is_changed;   /* for each, whether it is a new version of a known file */
    bool *is_rescanned; /* or the same version, scanned again */
    bool has_pruned;
    bool keeps_spelling; /* of all the set's targets */
    /* The files that have changed, by location and by their old fingerprint's id. Each leads to the
     * source that has its new version, or to the set if it is gone. */
    struct ncref_map locations;
    struct ncref_map ids;
    struct ncref_map stores; /* the ids of those that the set records */
    /* Of the named stores, those whose targets the set has, but not their ids. They have moved, or
     * the set is from 0.1.0. */
    size_t unrecorded_count;
    /* The set records no other source, so its targets are only what the stores refer to. */
    bool has_only_stores;

    /* With --overlap, files are new, changed or gone, and not merely touched. The scanned files
     * then share their steps out as in a fresh join, which matters only within these spans. */
    bool settles_afresh;
    struct ncref_key_span *disturbed;
    size_t disturbed_count, disturbed_capacity;
    struct ncref_map due; /* see provenance/overlaps.h */

    struct ncref_step_origin *origins; /* for each step of the set */
    uint8_t **states;                  /* for each of its variables; a fixed one has one step */
    size_t var_count;
    bool has_lent_fill; /* see lend_fill in rules.c */
};

/* changes.c: whether any store of the set is unchanged, and whether any file or store is. */
bool ncref_changes_keep_stores(const struct ncref_changes *changes);
bool ncref_changes_keep_files(const struct ncref_changes *changes);
/* Whether the span meets a disturbed one. */
bool ncref_changes_disturb(const struct ncref_changes *changes, struct ncref_key_span span);
void ncref_changes_reset(struct ncref_changes *changes);

/* history.c: finds `origins` and `states`, from the set's records and its references. */
int ncref_changes_trace(struct ncref_changes *changes, const struct ncref_join_inputs *inputs,
                        struct ncref_error *err);
/* The origins of the steps of one variable of the set, or of all if `var` is null, as far as the
 * records tell them. The caller frees the array also after a failure. */
int ncref_changes_read_origins(const struct ncref_changes *changes,
                               const struct ncref_join_inputs *inputs, const struct ncref_var *var,
                               struct ncref_step_origin **origins, struct ncref_error *err);

/* rules.c: an input's own version of a variable of the set, or null. */
struct ncref_input_var *ncref_input_find_var(const struct ncref_join_input *input,
                                             const struct ncref_var *old);
/* Whether a fixed variable of the set lies in an outdated file, and in no other input. */
bool ncref_changes_lack_fixed_var(const struct ncref_changes *changes,
                                  const struct ncref_join_inputs *inputs);
/* This comes before the join reads the keys. */
int ncref_changes_set_rules(struct ncref_changes *changes, struct ncref_join *join,
                            struct ncref_error *err);

/* priorities.c: this comes after that. */
int ncref_changes_settle_steps(struct ncref_changes *changes, struct ncref_join *join,
                               struct ncref_error *err);

/* checks.c: fails if the built result would not be right as the set's next version. */
int ncref_changes_check(const struct ncref_changes *changes, const struct ncref_join *join,
                        struct ncref_error *err);
/* The same for a fresh join of all the set's files. */
int ncref_changes_check_fresh(const struct ncref_join_source *set,
                              const struct ncref_dataset *joined, struct ncref_error *err);

#endif
