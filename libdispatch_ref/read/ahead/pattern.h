/* Learning the loop that a program reads a variable in, and running it ahead.
 *
 * A loop nest is an odometer: the innermost axis steps until it wraps, and then the next one steps.
 * Only steps that reach other cells count, so a loop over the rows of each record is, where a
 * record is one chunk, a loop over records. A level is assumed only once it has been seen to step.
 */
#ifndef NCREF_READ_AHEAD_PATTERN_H
#define NCREF_READ_AHEAD_PATTERN_H

#include "read/cells/grid.h"

#define NCREF_MOST_LEVELS 6

struct ncref_level {
    int axis;
    int64_t step;     /* the last one seen, in elements */
    bool skips_cells; /* so `step` has to be followed exactly; otherwise only its sign matters */
    struct ncref_run first; /* what it wraps to, */
    uint64_t limit;         /* after this coordinate; both are known for all but the outermost */
};

/* Starts zeroed. */
struct ncref_pattern {
    bool has_position;
    struct ncref_selection position; /* the last read */
    int level_count;
    struct ncref_level levels[NCREF_MOST_LEVELS]; /* the innermost first */
    uint64_t steps_explained;                     /* in a row */
    uint64_t mispredictions;                      /* steps that started the learning anew */
    bool began_at_edge;                           /* of the variable */
};

void ncref_pattern_observe(struct ncref_pattern *pattern, const struct ncref_grid *grids,
                           const struct ncref_selection *read);

/* Whether the reads so far give reason to expect more of the same. */
bool ncref_pattern_is_steady(const struct ncref_pattern *pattern);

/* Moves `position` to the next read that reaches new cells. False at the end of the loop. */
bool ncref_pattern_advance(struct ncref_pattern *pattern, const struct ncref_grid *grids);

#endif
