/* What the steps of a join share. join.c runs them in the order of their declarations here.
 *
 * A "step" is a position along the joined dimension, in one input or in the result. */
#ifndef NCREF_JOIN_PLAN_H
#define NCREF_JOIN_PLAN_H

#include "join/join.h"
#include "model/calendar.h"
#include "model/elements.h"
#include "read/reader.h"

#define NCREF_ECLASH NC_EINVAL /* the sources do not fit together */
#define NCREF_NOWHERE UINT64_MAX
#define NCREF_DIGEST_DIGITS 32
#define NCREF_GAP_STEPS 1.5L /* a step this many times the usual one is a gap */
#define NCREF_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* What the set that is appended to has at one step of a variable. Of several chunks the highest
 * counts. */
enum ncref_tenure {
    NCREF_VACANT,
    NCREF_INLINED, /* from a file that is not known */
    NCREF_SOUND,   /* from a file that has not changed */
    NCREF_STALE,
};

/* Bits that say where a step of that set came from. */
enum ncref_evidence {
    NCREF_FROM_STALE_FILE = 1,
    NCREF_FROM_SOUND_FILE = 2,
    NCREF_FROM_NO_FILE = 4, /* of one variable: it has a gap there */
    NCREF_AMID_FILE = 8,    /* the step before came from the same file */
};

/* A variable of one input. */
struct ncref_holding {
    struct ncref_input_set *input;
    const struct ncref_var *var;
    const struct ncref_var *bounded;      /* the variable whose bounds it holds, or null */
    const struct ncref_var *grid_mapping; /* the one that it names, or null */
    bool is_grid_mapping;
    bool borrows_fill; /* it has no _FillValue, and is otherwise packed as the base is */
    bool is_dropped;
    bool is_auxiliary; /* it describes other variables */
    bool is_small_coordinate;
    int axis;       /* of the joined dimension in the result, or -1 for a fixed variable */
    bool adds_axis; /* the input lacks that dimension, and gives one step */
    /* Only in the set that is appended to: an enum ncref_tenure for each step, or one if fixed. */
    uint8_t *tenure;
    struct ncref_joined_var *joined; /* null if it is dropped */
    struct ncref_rebase rebase;      /* to the units of the result */
};

struct ncref_input_set {
    const char *name;
    struct ncref_dataset *dataset;
    struct ncref_reader *reader;
    struct ncref_holding *holdings; /* by the variables' `index` */
    size_t given;                   /* its place among the sources */
    size_t label;                   /* its place among the labels */
    bool is_base;                   /* the set that is appended to */
    bool is_changed;                /* a new version of something in that set */

    const struct ncref_dim *dim;     /* the joined dimension, or null */
    const struct ncref_holding *key; /* the variable that orders the steps, or null */
    uint64_t family;                 /* equal for inputs that have the same joined variables */
    uint64_t step_count;
    long double *keys; /* ascending */
    uint64_t *places;  /* each step's place in the result, or NCREF_NOWHERE */
    uint8_t *evidence; /* for each step, in the base only */
};

/* Steps of the result that come from one holding, or from none. */
struct ncref_run {
    const struct ncref_holding *holding;
    uint64_t first; /* in the holding */
    uint64_t start; /* in the result */
    uint64_t count;
};

/* Values that two inputs both have, and must agree on. */
struct ncref_comparison {
    struct ncref_run old;
    struct ncref_run new;
};

enum ncref_conversion {
    NCREF_AS_STORED,
    NCREF_UNPACKED, /* types or packing differ */
    NCREF_REBASED,  /* the same for a time or the coordinate, or their units differ */
};

/* A variable of the result. */
struct ncref_joined_var {
    const char *path;                /* "/g/v" */
    struct ncref_holding **holdings; /* in the order of the inputs */
    size_t holding_count, holding_capacity;
    const struct ncref_holding *replaced; /* the base's, if it is fixed and its file changed */
    char digest[NCREF_DIGEST_DIGITS + 1]; /* of a fixed one that several files had; or empty */
    int axis;
    int rank;
    struct ncref_group *group; /* in the result, as are `dims` */
    struct ncref_dim *dims[NCREF_MAX_RANK];
    bool is_light; /* a few bytes a step, so cheap to read from every input */

    enum ncref_conversion conversion;
    nc_type type;
    const char *units;
    bool compares_physical; /* the holdings' stored values mean different things */
    bool needs_64_bits;     /* it is unpacked from integers that a double may not hold */
    bool has_missing;       /* it has gaps, or inlined values include missing ones */
    bool keeps_fill;        /* the first holding's _FillValue suits converted values too */

    union ncref_value fill; /* what stands in its gaps, unless it is converted */

    struct ncref_run *runs; /* cover the axis in order; a fixed variable has one */
    size_t run_count, run_capacity;
    struct ncref_comparison *comparisons;
    size_t comparison_count, comparison_capacity;

    struct ncref_arrangement *arrangement; /* of its references; null if it is inlined */
    void *gathered; /* its values if it is; long doubles until their type is chosen */
    size_t value_count;
    struct ncref_var *var; /* in `result` */
};

/* A file of the base that has changed. */
struct ncref_stale_file {
    const char *fingerprint; /* as it was */
    size_t successor;        /* the source that has it as it is now */
};

struct ncref_plan {
    const struct ncref_join_options *options;
    const struct ncref_map *stale; /* locations to struct ncref_stale_file */
    struct ncref_map stale_ids;    /* the same files as origins.c knows them, to their successors */
    bool keeps_files;              /* the base has files that have not changed */
    struct ncref_input_set *inputs;
    struct ncref_input_set **ordered; /* the base, then along the dimension */
    size_t input_count;
    struct ncref_error *err;

    char *dim_name;       /* null if variables are only merged */
    const char *dim_path; /* of its group */
    struct ncref_map labels;
    const char *key_name;  /* of the variable that orders the steps, or null */
    long double tolerance; /* keys no further apart are one step */
    uint64_t step_count;

    struct ncref_dataset *result;
    struct ncref_dim *dim;
    struct ncref_map vars; /* paths to struct ncref_joined_var, owned */
    struct ncref_store *store;
    struct ncref_buf conflict;        /* the first attribute that means different things */
    struct ncref_buf remedy;          /* the --attr options that would let the join go on */
    struct ncref_map differing_attrs; /* the others that differ, as VAR:NAME */
    struct ncref_buf notes; /* lines for the user, each with its NUL; printed only on success */
};

/* ncref_join, where with `stale` the first source is the set that is appended to. */
int ncref_join_onto(const struct ncref_join_source *sources, const bool *is_changed, size_t count,
                    const struct ncref_join_options *options, const struct ncref_map *stale,
                    const char *location, struct ncref_store **joined, struct ncref_error *err);

/* versions.c: fails if two sources have fingerprints of different versions of one file. */
int ncref_join_check_versions(const struct ncref_join_source *sources, size_t count,
                              struct ncref_error *err);
/* inputs.c: finds the dimension, and what each variable of each input has to do with it. */
int ncref_plan_inputs(struct ncref_plan *plan);
/* tenure.c: finds what the base still holds. */
int ncref_plan_tenure(struct ncref_plan *plan, struct ncref_input_set *base);
/* keys.c: gives every step of every input its key. */
int ncref_plan_keys(struct ncref_plan *plan);
/* overlaps.c: orders the inputs, and takes out the steps that lose an overlap. */
int ncref_plan_overlaps(struct ncref_plan *plan);
/* The base's step with this key, or NCREF_NOWHERE. */
uint64_t ncref_base_step_at(const struct ncref_plan *plan, long double key);
int ncref_fail_overlap(const struct ncref_plan *plan, const struct ncref_input_set *a,
                       const struct ncref_input_set *b);
/* axis.c: gives the other steps their places. */
int ncref_plan_axis(struct ncref_plan *plan);
/* catalog.c: defines the result's groups and dimensions, and lists its variables. */
int ncref_plan_catalog(struct ncref_plan *plan);
/* meanings.c: fails if an attribute gives a variable's values different meanings. */
int ncref_plan_meanings(struct ncref_plan *plan);
/* conversion.c: checks a variable's types and units, and decides how to bring them together. */
int ncref_plan_conversion(struct ncref_plan *plan, struct ncref_joined_var *joined);
/* meanings.c: lists the other attributes that differ. Fails if unpacking would make one false. */
int ncref_plan_other_attrs(struct ncref_plan *plan, struct ncref_joined_var *joined);
/* runs.c: decides where each step of a variable comes from. */
int ncref_plan_runs(struct ncref_plan *plan, struct ncref_joined_var *joined);
/* gaps.c: chooses the value that stands in a variable's gaps. */
int ncref_plan_gaps(struct ncref_plan *plan, struct ncref_joined_var *joined);
/* inlining.c: lays out a variable's references, unless it is to be inlined. */
int ncref_plan_arrangement(struct ncref_plan *plan, struct ncref_joined_var *joined);
/* compare.c: makes all comparisons. */
int ncref_plan_compare(struct ncref_plan *plan);
/* gather.c: reads the values that are to be inlined. */
int ncref_plan_gather(struct ncref_plan *plan);
/* conversion.c: defines the variable in the result. */
int ncref_plan_define(struct ncref_plan *plan, struct ncref_joined_var *joined);
/* write.c: fills the store. */
int ncref_plan_write(struct ncref_plan *plan);
/* fingerprints.c: records what the result needs of its targets to stay as it is. */
int ncref_plan_fingerprints(struct ncref_plan *plan);

/* origins.c: adds to the base's evidence, adds to that of one of its variables, and records the
 * result's origins. */
int ncref_origins_mark(struct ncref_plan *plan, struct ncref_input_set *base);
int ncref_origins_mark_holding(const struct ncref_plan *plan, const struct ncref_holding *holding,
                               uint8_t *evidence);
/* For each step of the base, or of one of its variables if `holding` is not null, the changed input
 * whose old version gave it, or null. The caller frees the array. */
int ncref_origins_find_heirs(const struct ncref_plan *plan, const struct ncref_holding *holding,
                             const struct ncref_input_set ***heirs);
int ncref_origins_write(const struct ncref_plan *plan, struct ncref_item *root_attributes);

/* compare.c: records the digests of fixed variables, for appends to compare with. */
int ncref_digests_write(const struct ncref_plan *plan, struct ncref_item *root_attributes);

const struct ncref_item *ncref_input_attribute(const struct ncref_input_set *input,
                                               const char *name);

/* catalog.c: adds a note that names the attributes of some `kind` that differ, if any do. */
void ncref_plan_note_attrs(struct ncref_plan *plan, const char *kind,
                           const struct ncref_map *names);

/* Whether it is one of CF's attributes that scale or mask values. */
bool ncref_is_packing_name(const char *name);
/* Whether an attribute such as `Slope` only says again what the variable's CF attributes say. */
bool ncref_attr_repeats_packing(const struct ncref_var *var, const struct ncref_attr *attr);
/* Finds a stored value that means "missing" in the variable already, if there is one. */
bool ncref_var_find_marker(const struct ncref_var *var, const struct ncref_packing *packing,
                           union ncref_value *marker);
/* Has the result show the variable unpacked. */
int ncref_plan_unpack(struct ncref_joined_var *joined, struct ncref_error *err);
/* Whether an earlier join gave it segments that are unpacked as they are read. */
bool ncref_var_is_unpacked(const struct ncref_var *var);

/* FNV-1a, going on from `hash`. */
#define NCREF_HASH_START 0xCBF29CE484222325
uint64_t ncref_hash_text(uint64_t hash, const char *text);

/* A holding's `units` or `calendar`, which bounds take from the variable that they bound. */
const char *ncref_holding_text(const struct ncref_holding *holding, const char *name);
/* Null for the default, which does not hold where `month_lengths` defines a calendar. */
const char *ncref_holding_calendar(const struct ncref_holding *holding);
int ncref_holding_packing(const struct ncref_holding *holding, struct ncref_packing *packing,
                          struct ncref_error *err);
/* Relates a holding's units to `units`, which are those of `other`. Fails naming both inputs. */
int ncref_holding_relate(const struct ncref_holding *holding, const struct ncref_holding *other,
                         const char *units, struct ncref_rebase *rebase, struct ncref_error *err);

/* Whether it orders its input's steps, or holds their bounds. */
static inline bool ncref_holding_describes_steps(const struct ncref_holding *holding)
{
    const struct ncref_holding *key = holding->input->key;
    return key && (holding == key || holding->bounded == key->var);
}

/* Whether all that a step of the base came from has changed, so that the step itself is gone. */
static inline bool ncref_step_is_outdated(const struct ncref_input_set *base, uint64_t step)
{
    return (base->evidence[step] & ~NCREF_AMID_FILE) == NCREF_FROM_STALE_FILE;
}

/* A variable's key in the plan's `vars`, for the caller to free. Null if memory ran out. */
char *ncref_joined_path(const struct ncref_var *var);

/* A path as people write it: without the root's slash. */
static inline const char *ncref_joined_name(const struct ncref_joined_var *joined)
{
    return joined->path + 1;
}

static inline struct ncref_joined_var *ncref_plan_var_at(const struct ncref_plan *plan, size_t i)
{
    return plan->vars.entries[i].value;
}

#endif
