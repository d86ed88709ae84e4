/* A variable that a program writes: how it is stored, and which of its objects exist. */
#ifndef NCREF_WRITE_PUTS_ARRAY_H
#define NCREF_WRITE_PUTS_ARRAY_H

#include "base/list.h"
#include "write/plan/plan.h"

#include <stdatomic.h>

/* A bit for each of 64 objects in a row along an array's `main_axis`. Objects go by their
 * positions, because their numbers change as the array grows. */
struct ncref_put_row {
    uint64_t sent;
    uint64_t on_the_way; /* those that were sent in round `round`; see sender.h */
    uint64_t round;
    _Atomic uint64_t exists;       /* of those that have arrived: fill is left out */
    struct ncref_put_object *held; /* a list of those that are in memory */
};

/* Starts zeroed but for `var` and `held`. */
struct ncref_put_array {
    const struct ncref_var *var;
    char *path; /* where its objects lie, or null */

    /* How netCDF-4 would store it. */
    bool is_chunked, has_filters;
    uint64_t chunk[NCREF_MAX_RANK];

    /* Fixed by ncref_put_array_fix. */
    const struct ncref_output_array *output; /* has no documents, and its shape means nothing */
    struct ncref_output owner;
    struct ncref_plan_storage storage;
    union ncref_value fill;
    uint64_t limit[NCREF_MAX_RANK]; /* the shape that it can grow to */
    int main_axis;                  /* the first unlimited one, or else that with most objects */

    struct ncref_map rows;
    bool has_sent;
    bool is_shown;                  /* readers can open it, */
    uint64_t shown[NCREF_MAX_RANK]; /* and a put within this shape changes what they see */

    struct ncref_link held; /* its objects in memory, the oldest first */
    uint64_t last_record;   /* where the last put began along `main_axis` */
    bool goes_back;         /* a put has come to an object that had been sent */
};

/* The lengths that the variable's dimensions have now. */
struct ncref_region ncref_put_array_extent(const struct ncref_put_array *array);

/* Chooses its storage and fill value. `is_final` says that its dimensions will not grow. */
int ncref_put_array_fix(struct ncref_put_array *array, struct ncref_plan_options *options,
                        bool is_final, struct ncref_error *err);
/* Undoes that, and forgets its objects. None may be in memory or on the way. */
void ncref_put_array_unfix(struct ncref_put_array *array);

/* Adds it to `output` with the shape, names and attributes that it has now. */
int ncref_put_array_describe(const struct ncref_put_array *array,
                             struct ncref_plan_options *options, bool is_final,
                             struct ncref_output *output, struct ncref_error *err);

/* The row of the object at a position, and its bit there. Null without memory. */
struct ncref_put_row *ncref_put_array_row(struct ncref_put_array *array, const uint64_t *at,
                                          uint64_t *bit);
/* Visits the position of each object that exists. None may be on the way. */
int ncref_put_array_each(const struct ncref_put_array *array,
                         int (*visit)(void *context, const uint64_t *at, struct ncref_error *err),
                         void *context, struct ncref_error *err);
/* The key of an object below `path`, for the caller to free. Null without memory. */
char *ncref_put_array_key(const struct ncref_put_array *array, const char *path,
                          const uint64_t *at);

#endif
