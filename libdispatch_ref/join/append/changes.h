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
    bool is_gap;      /* the variable in hand had none there */
    bool continues;   /* the step before came from the same file */
    size_t new_input; /* the position of the input that is a changed file's new version, or 0 */
};

/* Starts zeroed but for the first two arrays, which it owns. */
struct ncref_changes {
    struct ncref_join_source *sources; /* of the join: the set, and then those that it lacks */
    bool *is_changed;                  /* for each, whether it is a new version of a known file */
    /* The files that have changed, by location and by their old fingerprint's id. Each leads to the
     * source that has its new version. */
    struct ncref_map locations;
    struct ncref_map ids;

    struct ncref_step_origin *origins; /* for each step of the set */
    uint8_t **states;                  /* for each of its variables; a fixed one has one step */
    size_t var_count;
    bool has_lent_fill; /* see lend_fill in rules.c */
};

/* history.c: finds `origins` and `states`, from the set's records and its references. */
int ncref_changes_trace(struct ncref_changes *changes, const struct ncref_join_inputs *inputs,
                        struct ncref_error *err);
/* The origins of the steps of one variable of the set, or of all if `var` is null, as far as the
 * records tell them. The caller frees the array also after a failure. */
int ncref_changes_read_origins(const struct ncref_changes *changes,
                               const struct ncref_join_inputs *inputs, const struct ncref_var *var,
                               struct ncref_step_origin **origins, struct ncref_error *err);
void ncref_changes_reset(struct ncref_changes *changes);

/* rules.c: these two come before and after the join reads the keys. */
int ncref_changes_set_rules(struct ncref_changes *changes, struct ncref_join *join,
                            struct ncref_error *err);
int ncref_changes_settle_steps(struct ncref_changes *changes, struct ncref_join *join,
                               struct ncref_error *err);

/* checks.c: fails if the built result would not be right as the set's next version. */
int ncref_changes_check(const struct ncref_changes *changes, const struct ncref_join *join,
                        struct ncref_error *err);

#endif
