/* What the files of plan/ call of each other. */
#ifndef NCREF_WRITE_PLAN_STEPS_H
#define NCREF_WRITE_PLAN_STEPS_H

#include "write/plan/plan.h"

/* selection.c */

/* Fills the plan's `is_chosen`. */
int ncref_select_vars(const struct ncref_copy_plan *plan, const struct ncref_observer *observer,
                      struct ncref_error *err);
/* If an attribute of a member of `group` names variables that are left out, puts what is still true
 * of it into the empty `text` and returns true. */
bool ncref_link_prune(const struct ncref_copy_plan *plan, const struct ncref_group *group,
                      const struct ncref_item *attribute, struct ncref_buf *text);

/* attributes.c */

int ncref_update_attributes(const struct ncref_copy_plan *plan, struct ncref_error *err);

/* encoding.c */

/* How an array is stored in the output. The caller zeroes it and fills the first part. */
struct ncref_encoding {
    struct ncref_copy_array *array;
    struct ncref_plan_options *options;
    const char *dim_names[NCREF_MAX_RANK]; /* null for an axis without one */
    /* Somebody chose the source's byte order and chunks, so they stay even if they are awkward. */
    bool keeps_layout;

    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t object[NCREF_MAX_RANK]; /* the shape of a shard, or else of a chunk */
    size_t element_size;
    bool is_text, is_sharded;
    struct ncref_copy_codec codec;
    union ncref_value absent;
    struct ncref_item *codecs;     /* the caller frees this, also after a failure */
    struct ncref_zarr_layout zarr; /* all that, as the exporter takes it */
};

/* Also sets the array's `main` and `passes_through`. */
int ncref_encoding_choose(struct ncref_encoding *encoding, struct ncref_error *err);

#endif
