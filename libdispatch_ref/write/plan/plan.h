/* What a copy writes, and where each array's values come from.
 *
 * A plan follows from the source and the options alone, so every process and run makes the same. */
#ifndef NCREF_WRITE_PLAN_PLAN_H
#define NCREF_WRITE_PLAN_PLAN_H

#include "base/observer.h"
#include "write/output/output.h"
#include "write/plan/options.h"

/* The source of one of the output's arrays: a variable's values, or with `takes_elements` the
 * elements of a stored array whose type netCDF lacks. */
struct ncref_copy_array {
    const struct ncref_var *var; /* null for an array that no variable shows */
    bool takes_elements;
    const uint64_t *source_shape;
    struct ncref_region slice; /* the part of that shape which is copied */

    const struct ncref_segment *segments; /* the variable's, or `whole` */
    size_t segment_count;
    int segment_axis;
    struct ncref_segment whole;       /* a stored array with its own rank, shape and chunks */
    const struct ncref_segment *main; /* the longest segment, which sets the defaults */
    bool *passes_through; /* for each segment, whether its stored chunks are the output's as they
                             are */

    struct ncref_output_array *output;
};

struct ncref_copy_plan {
    const struct ncref_dataset *source; /* borrowed */
    struct ncref_plan_options options;
    bool *is_chosen; /* for each of the source's variables */
    struct ncref_output output;
    struct ncref_copy_array *arrays;
    size_t array_count;
    uint64_t bytes; /* of all values that are copied */
};

/* Fills a plan that is zeroed but for its source and options. The caller resets it, options and
 * all, also after a failure. */
int ncref_copy_plan_make(struct ncref_copy_plan *plan, const struct ncref_observer *observer,
                         struct ncref_error *err);
void ncref_copy_plan_reset(struct ncref_copy_plan *plan);

/* The elements of a segment that are copied, counted from its start. False if there are none. */
bool ncref_copy_segment_part(const struct ncref_copy_array *array,
                             const struct ncref_segment *segment, struct ncref_region *part);

/* Where a segment starts along an axis. */
static inline uint64_t ncref_copy_segment_start(const struct ncref_copy_array *array,
                                                const struct ncref_segment *segment, int axis)
{
    return axis == array->segment_axis ? segment->start : 0;
}

/* The segment that holds a position of the source along `segment_axis`. */
static inline const struct ncref_segment *
ncref_copy_segment_at(const struct ncref_copy_array *array, uint64_t position)
{
    return array->segments +
           (array->segment_count > 1 ? ncref_var_segment_at(array->var, position) : 0);
}

/* How a variable is stored as Zarr v3, whatever its shape and names come to be. */
struct ncref_plan_storage {
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t shard[NCREF_MAX_RANK];
    bool has_shards;
    struct ncref_item *codecs; /* for the owner to free */
};

/* What a copy would choose for a variable of a netCDF-4 file that has this shape and these chunks.
 * It needs no segments. */
int ncref_plan_storage(struct ncref_plan_options *options, const struct ncref_var *var,
                       const uint64_t *shape, const uint64_t *chunk, bool has_filters,
                       struct ncref_plan_storage *storage, struct ncref_error *err);

/* The rest is for the files of plan/. */

/* Fills the plan's `is_chosen`. */
int ncref_select_vars(const struct ncref_copy_plan *plan, const struct ncref_observer *observer,
                      struct ncref_error *err);
/* If an attribute of a member of `group` names variables that are left out, puts what is still true
 * of it into the empty `text` and returns true. */
bool ncref_link_prune(const struct ncref_copy_plan *plan, const struct ncref_group *group,
                      const struct ncref_item *attribute, struct ncref_buf *text);
int ncref_update_attributes(const struct ncref_copy_plan *plan, struct ncref_error *err);

/* What to write for an array that is now stored as `source`, which may be null. `number_size` is
 * the size of its numbers, or 0 if it holds something else. */
struct ncref_copy_codec ncref_copy_codec_choose(const struct ncref_copy_codec *wanted,
                                                const struct ncref_layout *source, int zarr_format,
                                                size_t number_size);

/* Whether the stored chunks of `source` are what the codec would make, but for their level. */
bool ncref_copy_codec_fits(const struct ncref_copy_codec *codec,
                           const struct ncref_copy_codec *wanted,
                           const struct ncref_layout *source);
bool ncref_copy_codec_takes(const struct ncref_copy_codec *codec, uint64_t chunk_bytes);

/* Sets the layout's `codecs` and `has_compressor`. Returns that list for the caller to free, or
 * null without memory. */
struct ncref_item *ncref_copy_codec_describe(const struct ncref_copy_codec *codec,
                                             size_t element_size, struct ncref_zarr_layout *layout);

/* Chooses how an array with its source and slice is stored, and adds it to the output. With a
 * `node` it keeps that one's documents, and otherwise it is exported from its variable. */
int ncref_plan_encode(struct ncref_copy_plan *plan, struct ncref_copy_array *array,
                      const struct ncref_node *node, struct ncref_error *err);

#endif
