/* Which file each step of a set came from. References tell that too, but not where all of a step is
 * inlined or absent, and an append must take out every step of a file that changed.
 *
 * A set has one list of files and their steps. Where several files have a step, or a variable lacks
 * it, that variable has a list of its own. docs/reference/sets.md describes the stored form. */
#ifndef NCREF_JOIN_PROVENANCE_STEPS_H
#define NCREF_JOIN_PROVENANCE_STEPS_H

#include "join/provenance/ids.h"
#include "join/variables/variables.h"

/* An item of such a list. */
struct ncref_file_steps {
    const char *id; /* empty for a gap */
    uint64_t first, count;
};

/* A variable's own list along a dimension, or null if that of the whole set holds for it. */
int ncref_steps_own_list(const struct ncref_var *var, const char *dim_name,
                         const struct ncref_item **list, struct ncref_error *err);
/* False if the item is malformed, or ends after `step_count` steps. */
bool ncref_file_steps_read(const struct ncref_item *item, uint64_t step_count,
                           struct ncref_file_steps *steps);
/* The reverse. Null without memory. */
struct ncref_item *ncref_file_steps_item(const char *id, uint64_t first, uint64_t count);

/* Visits the list that holds for `var`, or for the whole input if that is null. */
typedef void ncref_file_steps_visitor(void *context, const struct ncref_file_steps *steps);
int ncref_steps_each_file(const struct ncref_join_input *input, const struct ncref_var *var,
                          const char *dim_name, ncref_file_steps_visitor *visit, void *context,
                          struct ncref_error *err);
/* Visits any such list of the input. */
int ncref_steps_each_item(const struct ncref_join_input *input, const struct ncref_item *list,
                          const char *list_name, const char *dim_name,
                          ncref_file_steps_visitor *visit, void *context, struct ncref_error *err);

/* Gives the result its lists. */
int ncref_steps_record(const struct ncref_axis *axis, const struct ncref_var_plans *plans,
                       struct ncref_dataset *result, struct ncref_error *err);
/* Adds the lists of a part that was joined along other dimensions. */
int ncref_steps_add_all(const struct ncref_dataset *part, struct ncref_dataset *result,
                        struct ncref_error *err);

#endif
