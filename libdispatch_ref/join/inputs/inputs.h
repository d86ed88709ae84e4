/* The inputs of a join: each source, with what its variables have to do with the joined dimension.
 *
 * A "step" is a position along that dimension. A "fixed" variable is one that lacks it. */
#ifndef NCREF_JOIN_INPUTS_INPUTS_H
#define NCREF_JOIN_INPUTS_INPUTS_H

#include "join/inputs/options.h"
#include "model/packing.h"
#include "read/reader.h"

#define NCREF_NOWHERE UINT64_MAX

/* Where several inputs have a step of a variable, the highest priority supplies it, and --overlap
 * decides between equals. Any number above the usual one may be used too. */
enum {
    NCREF_PRIORITY_WITHDRAWN, /* the input's values must not be used */
    NCREF_PRIORITY_EMPTY,     /* it has no values there, and the step reads as fill */
    NCREF_PRIORITY_YIELDING,  /* it has values, and --overlap prefers any other input's */
    NCREF_PRIORITY_USUAL,
};

/* How an input takes part. A plain join leaves these as they are; an append sets them. */
struct ncref_input_rules {
    /* It is the result of an earlier join. It comes first, so the result has its attributes and
     * units, and if possible its packing. Its steps that are all fill may be gaps. */
    bool is_template;
    bool keeps_pages; /* the result replaces it, and spells its targets alike; see model/index.h */
    bool may_overlap; /* other inputs' spans, since priorities settle each step */
    uint64_t start;   /* its first step on an axis without a coordinate, or NCREF_NOWHERE */
    /* The files that the result's records must forget, by location and by id. Both may be null. */
    const struct ncref_map *outdated_targets;
    const struct ncref_map *outdated_ids;
};

struct ncref_var_rules {
    uint8_t *priorities; /* for each step, owned; null for the usual one */
    bool is_withdrawn;   /* it is fixed, and another input supplies it */
    bool is_compared;    /* although it is withdrawn, that input must agree with it */
    bool must_lack_fill; /* its _FillValue is not its own, so none of its values may be that */
};

/* A variable of one input. */
struct ncref_input_var {
    const struct ncref_join_input *input;
    const struct ncref_var *var;
    char *path;                           /* "/g/v" */
    const struct ncref_var *bounded;      /* the variable whose bounds it holds, or null */
    const struct ncref_var *grid_mapping; /* the one that it names, or null */
    const struct ncref_var *described;    /* one that has it among its coordinates, or null */
    bool is_grid_mapping;
    bool is_dropped;
    bool is_auxiliary; /* it describes other variables */
    bool is_small_coordinate;
    bool holds_dates; /* it is WRF's Times, which stands in for a coordinate */
    int axis;         /* of the joined dimension in the result, or -1 if it is fixed */
    bool adds_axis;   /* it lacks that dimension, and has the same values at each step */
    bool may_follow;  /* it is fixed, but gains the dimension if the inputs differ in it */
    bool follows;     /* it has gained the dimension for that reason */
    /* It holds a ragged array's indexes into this dimension, which now starts at `index_shift`. */
    const struct ncref_dim *indexed;
    uint64_t index_shift;
    struct ncref_var_rules rules;
};

struct ncref_join_input {
    const char *name;
    struct ncref_dataset *dataset;
    struct ncref_reader *reader;
    struct ncref_input_var *vars; /* by the variables' `index` */
    size_t position;              /* among the sources */
    bool is_carried;              /* see struct ncref_nesting */

    const struct ncref_dim *dim;       /* the joined dimension, or null */
    const struct ncref_input_var *key; /* the variable that orders the steps, or null */
    uint64_t step_count;
    uint64_t steps_before; /* in the inputs before it */
    uint64_t names_hash;   /* equal for inputs that have the same variables along the dimension */
    struct ncref_input_rules rules;
};

/* What one join must know of the others that a command makes (join/nest/). Zeroed, there are none.
 * Everything is borrowed. */
struct ncref_nesting {
    const char *const *labels; /* of a new dimension, one for each source; or null */
    bool sorts_labels;         /* the sources are in the order of those, and not as given */
    bool is_fixed;             /* a new dimension is not unlimited, and goes behind one that is */
    const char *later;         /* NAME,... of the scalars that later joins turn into dimensions */
    bool is_quiet;             /* it repeats a join that has been reported */

    /* Dimensions that grow side by side get a join each. This maps their paths ("g/time") to them
     * as some source has them, and the main one comes first. It is null without such dimensions. */
    const struct ncref_map *growing;
    const struct ncref_map_entry *own; /* this join's entry in it */
    bool is_counted;                   /* the steps stay as given, whatever their coordinate */
    bool carries;                      /* the last source is the result for the others so far */
};

struct ncref_join_inputs {
    struct ncref_nesting nesting;
    struct ncref_join_input *items;
    size_t count;
    uint64_t step_count;     /* of them all */
    char *dim_name;          /* null if variables are only merged */
    const char *dim_path;    /* of its group */
    struct ncref_map labels; /* of a new dimension, in order */
};

/* These two fill inputs that are zeroed but for their nesting, and that the caller resets also
 * after a failure. The second finds the dimension that `along` names or else the record dimension,
 * each input's steps and key, and each variable's axis. */
int ncref_inputs_open(const struct ncref_join_source *sources, size_t count, const char *drop,
                      struct ncref_join_inputs *inputs, struct ncref_error *err);
int ncref_inputs_find_dimension(struct ncref_join_inputs *inputs,
                                const struct ncref_join_options *options, struct ncref_error *err);
void ncref_inputs_reset(struct ncref_join_inputs *inputs);

/* The entry of a dimension among those that grow side by side, or null. Accepts a null map. */
const struct ncref_map_entry *ncref_growing_entry(const struct ncref_map *growing,
                                                  const struct ncref_dim *dim);
/* Whether an input's dimension is left to another join of the same command. */
bool ncref_inputs_leave_dim(const struct ncref_join_inputs *inputs,
                            const struct ncref_join_input *input, const struct ncref_dim *dim);
/* For a refusal: "; if DIM grows ..., use --join JOINED,DIM" where no variable has both, else "".
 */
struct ncref_growth_advice {
    char text[4 * NC_MAX_NAME];
};
struct ncref_growth_advice ncref_advise_growth(const struct ncref_join_input *input,
                                               const struct ncref_dim *dim);
/* Gives the joined dimension to a variable that `may_follow`, and to its bounds. */
void ncref_inputs_follow(const struct ncref_join_inputs *inputs,
                         const struct ncref_input_var *from);

/* The location of a reference's target. It lies in `locations`, which the caller keeps from one
 * reference to the next, and resets with free. */
int ncref_input_locate(const struct ncref_join_input *input, const struct ncref_ref *ref,
                       struct ncref_map *locations, const char **location, struct ncref_error *err);

/* Its `units` or `calendar`, which bounds take from the variable that they bound. */
const char *ncref_input_var_text(const struct ncref_input_var *from, const char *name);
/* Null for the default, which does not hold where `month_lengths` defines a calendar. */
const char *ncref_input_var_calendar(const struct ncref_input_var *from);
int ncref_input_var_packing(const struct ncref_input_var *from, struct ncref_packing *packing,
                            struct ncref_error *err);

/* Whether it orders its input's steps, or holds their bounds. */
static inline bool ncref_input_var_describes_steps(const struct ncref_input_var *from)
{
    const struct ncref_input_var *key = from->input->key;
    return key && (from == key || from->bounded == key->var);
}

static inline uint8_t ncref_input_var_priority(const struct ncref_input_var *from, uint64_t step)
{
    return from->rules.priorities ? from->rules.priorities[step] : NCREF_PRIORITY_USUAL;
}

/* The digest of a fixed variable's values that an earlier join recorded, or null. */
static inline const char *ncref_input_var_digest(const struct ncref_input_var *from)
{
    return ncref_json_member_text(from->input->dataset->join.digests, from->path);
}

/* "/g/v", for the caller to free. Null without memory. */
char *ncref_var_path(const struct ncref_var *var);
/* FNV-1a of the text and a slash. Sets hold such hashes, so it must not change. */
uint64_t ncref_hash_text(const char *text);

#endif
