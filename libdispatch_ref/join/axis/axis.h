/* The joined axis: the order of the inputs, and the place of each of their steps.
 *
 * Steps are ordered by their "keys": a coordinate's values, WRF's Times, an auxiliary time, or else
 * a count. */
#ifndef NCREF_JOIN_AXIS_AXIS_H
#define NCREF_JOIN_AXIS_AXIS_H

#include "join/inputs/inputs.h"
#include "join/inputs/obstacles.h"

#define NCREF_GAP_STEPS 1.5L /* a step this many times the usual one is a gap */

/* The steps of one input. */
struct ncref_input_steps {
    const struct ncref_join_input *input;
    uint64_t count;
    long double *keys;    /* ascending; a coordinate that falls is negated */
    long double shortest; /* distance between two of them; infinite with fewer than two */
    long double rounding; /* how far off they may be, from their own type and units */
    uint64_t *places;     /* in the result, or NCREF_NOWHERE for a step that is left out */
};

struct ncref_axis {
    const char *name;      /* null if variables are only merged */
    const char *key_name;  /* of the variable that the keys come from; null for a count */
    long double tolerance; /* keys no further apart are one step */
    uint64_t length;
    struct ncref_input_steps *inputs;   /* by the inputs' positions */
    struct ncref_input_steps **ordered; /* a template first, then by where they start */
    size_t count;
    struct ncref_obstacles *obstacles; /* borrowed; null to fail at the first */
    bool is_unordered; /* its keys were an obstacle, so its steps are only counted */
};

/* counters.c: makes an auxiliary time each input's key, where a mere counter cannot order them. */
int ncref_axis_replace_counters(struct ncref_join_inputs *inputs,
                                const struct ncref_join_options *options, struct ncref_error *err);

/* Fills a zeroed axis, which the caller resets also after a failure. No step has its place yet. */
int ncref_axis_read_keys(const struct ncref_join_inputs *inputs,
                         const struct ncref_join_options *options, struct ncref_axis *axis,
                         struct ncref_error *err);
/* Orders the inputs, and places the steps that are not left out. Those with the same key share a
 * place. Overlaps and gaps that the options do not allow are obstacles. */
int ncref_axis_place(struct ncref_axis *axis, const struct ncref_join_options *options,
                     struct ncref_error *err);
void ncref_axis_reset(struct ncref_axis *axis);

/* The first step whose key is not below `key`, or the count. */
uint64_t ncref_steps_search(const struct ncref_input_steps *steps, long double key);
/* Leaves out the steps whose keys lie between the two, or on either. */
void ncref_steps_leave_out(const struct ncref_input_steps *steps, long double low,
                           long double high);

/* overlaps.c: leaves out the steps that --overlap gives to another input. */
int ncref_axis_settle_overlaps(const struct ncref_axis *axis, enum ncref_overlap overlap,
                               struct ncref_error *err);
/* Whether two inputs have the same first and last step, and as many between. */
bool ncref_have_same_span(const struct ncref_axis *axis, const struct ncref_input_steps *a,
                          const struct ncref_input_steps *b);
int ncref_fail_overlap(const struct ncref_axis *axis, const struct ncref_join_input *a,
                       const struct ncref_join_input *b, struct ncref_error *err);

/* members.c: appends the --join options that keep apart the inputs which start where `a` does, if
 * attributes tell them apart. Only well-known names count, unless it `accepts_any`. */
void ncref_axis_advise_members(const struct ncref_axis *axis, const struct ncref_input_steps *a,
                               bool accepts_any, struct ncref_buf *options);

#endif
