/* What stops a join. The join goes on past an obstacle where it can, so that one run shows them
 * all. */
#ifndef NCREF_JOIN_INPUTS_OBSTACLES_H
#define NCREF_JOIN_INPUTS_OBSTACLES_H

#include "join/inputs/options.h"

/* Starts zeroed but for the observer. */
struct ncref_obstacles {
    const struct ncref_observer *observer;
    bool has_overlap;     /* so values that differ at the same step are no news */
    bool has_fixed_clash; /* one is about a variable that its files have without the dimension */
    struct ncref_map messages; /* reset without a function */
};

/* Keeps the message of an NCREF_ECLASH, and returns NC_NOERR for it. It returns any other status,
 * and all if `obstacles` is null. */
int ncref_obstacles_add(struct ncref_obstacles *obstacles, int status, struct ncref_error *err);
/* Fails with the last obstacle, if there are any. The observer is told of those before it.
 * Without one, the error has as many as it has room for. */
int ncref_obstacles_check(const struct ncref_obstacles *obstacles, struct ncref_error *err);

/* An observer that keeps notes in a buffer, for work that may yet come to nothing. */
struct ncref_observer ncref_notes_hold(struct ncref_buf *notes);
void ncref_notes_pass_on(const struct ncref_buf *notes, const struct ncref_observer *observer);

#endif
