/* A data set in netCDF's terms. One that is opened is fixed, so it is read without locks. */
#ifndef NCREF_MODEL_DATASET_H
#define NCREF_MODEL_DATASET_H

#include "base/map.h"
#include "base/settings.h"
#include "model/ref_list.h"

/* One value of an atomic type. */
union ncref_value {
    uint8_t bytes[8];
    double number;
    char *text; /* NC_STRING; owned by the data set */
};

struct ncref_attr {
    char *name;
    nc_type type;
    size_t length;
    void *values; /* for NC_STRING, an array of strings; NC_CHAR has a NUL after `length` */
};

struct ncref_attrs {
    struct ncref_attr *items;
    size_t count;
    size_t capacity;
    struct ncref_map positions; /* kept only for long lists */
};

struct ncref_dim {
    char *name;
    int id; /* its place in the data set's `dims` */
    uint64_t length;
    bool is_unlimited;
    struct ncref_group *group;
};

/* A run of a variable along its `segment_axis`, with its own chunk grid, codecs and packing.
 * `shape` and `chunk` have the variable's rank; a chunk's number is its C-order position in their
 * grid, and is also its number in the stored array. If that array is `unreadable`, every read
 * fails with its message, also of an absent chunk. */
struct ncref_segment {
    /* Both are null for a gap, where every chunk is absent. The variables that show the members of
     * one compound array share them. */
    const struct ncref_layout *layout;
    const struct ncref_chunk_index *index;
    uint64_t start;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    /* What an absent chunk reads as, in the variable's type, unless the index says zero. Outside
     * the read engine, ask ncref_segment_absent. */
    union ncref_value absent;
    /* How stored elements become values. Null if they are the values, apart from byte order. */
    struct ncref_translation *translation;
};

struct ncref_var {
    char *name;
    int id;       /* its place in its group's `vars` */
    size_t index; /* its place in the data set's `vars` */
    struct ncref_group *group;
    nc_type type;
    int rank;
    struct ncref_dim *dims[NCREF_MAX_RANK];
    uint64_t shape[NCREF_MAX_RANK]; /* the dimensions' lengths */
    struct ncref_attrs attrs;

    /* At least one, in order, together covering the variable exactly. */
    struct ncref_segment *segments;
    size_t segment_count;
    int segment_axis;

    /* Set where the segments only describe it. The reader calls this first, which may block, and
     * gets a variable like this one that can be read. */
    int (*load)(const struct ncref_var **var, struct ncref_error *err);
    /* What netCDF-C tells of a variable in a plain file, and its segments do not. */
    bool is_chunked, is_compact, has_no_fill;
};

struct ncref_group {
    char *name; /* "/" for the root */
    char *path; /* "/", "/a/b" */
    int id;     /* its place in the data set's `groups`; below 65536 */
    struct ncref_group *parent;
    struct ncref_dataset *dataset;
    struct ncref_attrs attrs;
    /* Each maps names to structs, in the order of definition. */
    struct ncref_map groups;
    struct ncref_map dims;
    struct ncref_map vars;
};

/* What a join leaves in a set for the next one (docs/reference/sets.md). Only join/ looks inside.
 * Each is null or lasts as long as the data set; see ncref_dataset_keep. */
struct ncref_join_records {
    const struct ncref_item *digests;  /* of the variables that do not lie along the joined axis */
    const struct ncref_item *steps;    /* which file each step came from */
    const struct ncref_item *owners;   /* the same, for variables that differ from the rest */
    const struct ncref_item *origins;  /* a file that has each variable without that axis */
    const struct ncref_item *overlaps; /* the files that lost steps to others */
    const struct ncref_item *options;  /* of the scan that made it, for an append */
    const struct ncref_item *edits;    /* the units and packing that --attr has set */
};

struct ncref_kept {
    void *object;
    void (*release)(void *object);
};

struct ncref_dataset {
    /* These three are null in a data set that is only a description. */
    char *location;                        /* of the file or folder */
    const char *form;                      /* for people: "Kerchunk JSON" */
    const struct ncref_settings *settings; /* of its open; every request for it carries them */
    bool holds_chunks; /* as objects of its own folder, like a Zarr store and unlike a set */
    bool is_store;     /* a Zarr store or an Icechunk repository, which changes as a whole */

    struct ncref_map
        fingerprints; /* targets, as references write them, to lines; see fingerprint.h */
    struct ncref_join_records join;
    /* The version of a target that a variable's `load` has checked, which reads must find. It may
     * be null, or give null. */
    const struct ncref_identity *(*loaded_version)(const struct ncref_dataset *dataset,
                                                   const char *target);
    /* Of the file at `location`, if only that and the fingerprinted targets decide its contents. */
    const struct ncref_identity *document_version;
    bool is_scanned;          /* it is a plain file, and these two tell of its scan: */
    struct ncref_buf notes;   /* lines for the user */
    struct ncref_buf dropped; /* a line with the path of each variable that a scan left out */

    /* Only a lazy scan sets these (sources/scan/lazy.h). */
    int format;                           /* the file's NC_FORMAT_*, or 0 */
    bool differs_from_netcdf;             /* netCDF-C would show the file otherwise */
    const struct ncref_identity *version; /* of the file, which every read must find */
    struct ncref_buf places;

    /* Where an open has passed over consolidated metadata: the paths of the arrays that this
     * describes wrongly or lacks, and of those that only it has. Either may be null. */
    const struct ncref_map *stale_arrays;
    const struct ncref_map *lost_arrays;

    /* Of every stored array, once each, whether or not a variable shows it. */
    const struct ncref_chunk_index **indexes;
    size_t index_count, index_capacity;
    struct ncref_ref_list refs; /* of the arrays that model/build.h adds */
    struct ncref_kept *kept;
    size_t kept_count, kept_capacity;

    /* The Zarr documents that it was imported from, or null. Only sources/ and write/ look inside.
     */
    struct ncref_store *store;

    struct ncref_group **groups; /* the root first */
    struct ncref_dim **dims;
    struct ncref_var **vars;
    size_t group_count, dim_count, var_count;
    size_t group_capacity, dim_capacity, var_capacity;
};

/* Building. Names and values are copied. */
int ncref_dataset_new(struct ncref_dataset **dataset, struct ncref_error *err);
void ncref_dataset_free(struct ncref_dataset *dataset);
/* Says where a new data set lies. `form` and `settings` are borrowed. */
int ncref_dataset_set_source(struct ncref_dataset *dataset, const char *location, const char *form,
                             const struct ncref_settings *settings, struct ncref_error *err);
/* Has `object` released with the data set, or at once on failure. */
int ncref_dataset_keep(struct ncref_dataset *dataset, void *object, void (*release)(void *),
                       struct ncref_error *err);
/* The same for JSON, which is null if memory ran out. Points `record` to it. */
int ncref_dataset_keep_record(struct ncref_dataset *dataset, struct ncref_item *json,
                              const struct ncref_item **record, struct ncref_error *err);
/* Lists a stored array. The index is borrowed. */
int ncref_dataset_add_index(struct ncref_dataset *dataset, const struct ncref_chunk_index *index,
                            struct ncref_error *err);
int ncref_dataset_add_group(struct ncref_dataset *dataset, struct ncref_group *parent,
                            const char *name, struct ncref_group **group, struct ncref_error *err);
int ncref_dataset_add_dim(struct ncref_dataset *dataset, struct ncref_group *group,
                          const char *name, uint64_t length, bool is_unlimited,
                          struct ncref_dim **dim, struct ncref_error *err);
/* The new variable has no segments yet. */
int ncref_dataset_add_var(struct ncref_dataset *dataset, struct ncref_group *group,
                          const char *name, nc_type type, int rank, struct ncref_dim *const *dims,
                          struct ncref_var **var, struct ncref_error *err);
/* Renames the member of `members` whose own copy of its name is `*name`. The new name is free. */
int ncref_member_rename(struct ncref_map *members, char **name, const char *new_name,
                        struct ncref_error *err);
int ncref_group_rename(struct ncref_group *group, const char *name, struct ncref_error *err);
/* Adds an attribute, or replaces the one of that name in its place. */
int ncref_attrs_put(struct ncref_attrs *attrs, const char *name, nc_type type, size_t length,
                    const void *values, struct ncref_error *err);
int ncref_attrs_put_all(struct ncref_attrs *attrs, const struct ncref_attrs *more,
                        struct ncref_error *err);
/* `old_name` is in the list and `name` is not. */
int ncref_attrs_rename(struct ncref_attrs *attrs, const char *old_name, const char *name,
                       struct ncref_error *err);
/* Removes the attribute of that name, if there is one. */
void ncref_attrs_remove(struct ncref_attrs *attrs, const char *name);
void ncref_attrs_reset(struct ncref_attrs *attrs);

/* Where a variable's values lie in a stored array. Zeroed, they are the whole array. */
struct ncref_placement {
    const struct ncref_field *field; /* the member of a compound that the variable shows */
    uint64_t skipped;                /* positions at the start of `segment_axis`, in one chunk */
    /* If set, the array holds packed numbers with these attributes of its own, and the variable
     * shows them unpacked. Either all stored segments of a variable have them, or none. */
    const struct ncref_attrs *packed_attrs;
    /* What an absent chunk reads as, before any unpacking. Null for the fill value. */
    const union ncref_value *absent;
};

/* These append a segment. Set the variable's attributes and `segment_axis` first. The index is
 * borrowed. A gap's chunks are never made, but a program may ask for their shape. */
int ncref_var_add_stored(struct ncref_var *var, const struct ncref_chunk_index *index,
                         const struct ncref_placement *place, struct ncref_error *err);
int ncref_var_add_gap(struct ncref_var *var, const uint64_t *chunk, uint64_t length,
                      struct ncref_error *err);
/* Copies a value of the variable's type to the segment's `absent`. */
int ncref_segment_set_absent(struct ncref_segment *segment, nc_type type, const void *value,
                             struct ncref_error *err);

/* What the segment's absent chunks read as. A string is borrowed. May fetch, and so block. */
int ncref_segment_absent(const struct ncref_var *var, const struct ncref_segment *segment,
                         union ncref_value *value, struct ncref_error *err);

/* The location to fetch for a reference that has a target. The caller frees it. */
int ncref_target_location(const struct ncref_dataset *dataset, const struct ncref_ref *ref,
                          char **location, struct ncref_error *err);

static inline bool ncref_strict_allows_absent(uint64_t strict, bool is_expected)
{
    return strict == NCREF_STRICT_OFF || (strict == NCREF_STRICT_AUTO && !is_expected);
}

/* Fails if STRICT does not let the object at `location` be absent. */
int ncref_check_absent(const struct ncref_settings *settings, bool is_expected,
                       const char *location, struct ncref_error *err);

/* "a/b/NAME" for a member of the group /a/b, for the caller to free. Null without memory. */
char *ncref_member_path(const struct ncref_group *group, const char *name);

/* Each returns null if there is none. A dimension is also sought in the group's ancestors. */
const struct ncref_attr *ncref_attrs_find(const struct ncref_attrs *attrs, const char *name);
struct ncref_dim *ncref_group_find_dim(const struct ncref_group *group, const char *name);
/* By a path such as "/" or "/a/b". */
struct ncref_group *ncref_dataset_find_group(const struct ncref_dataset *dataset, const char *path);
/* The variable or dimension with the same path in another data set, or null. */
struct ncref_var *ncref_var_in(const struct ncref_dataset *dataset, const struct ncref_var *var);
struct ncref_dim *ncref_dim_in(const struct ncref_dataset *dataset, const struct ncref_dim *dim);
/* The text of a char attribute or of a single string. */
const char *ncref_attrs_text(const struct ncref_attrs *attrs, const char *name);
/* True if the attribute has a number at `position`. */
bool ncref_attr_number(const struct ncref_attr *attr, size_t position, double *number);

/* Bit for bit, or as strings. A null attribute equals only another. */
bool ncref_value_equals(nc_type type, const void *a, const void *b);
bool ncref_attr_equals(const struct ncref_attr *a, const struct ncref_attr *b);

/* The number of the segment that holds a position along `segment_axis`. */
static inline size_t ncref_var_segment_at(const struct ncref_var *var, uint64_t position)
{
    size_t low = 0;
    for (size_t high = var->segment_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(var->segments[middle].start <= position ? &low : &high) = middle;
    }
    return low;
}

/* How an axis of a segment is divided into chunks, counted from the segment's start. */
static inline struct ncref_division ncref_segment_division(const struct ncref_segment *segment,
                                                           int axis)
{
    return ncref_division_of(segment->layout ? segment->layout->rectilinear : NULL, segment->chunk,
                             axis);
}

/* Whether it is more than one stored array shown as it is, so that Zarr cannot describe it. */
bool ncref_var_is_segmented(const struct ncref_var *var);
/* Whether the variable has one dimension, and that one's name. */
bool ncref_var_is_coordinate(const struct ncref_var *var);
/* The variable's _FillValue, or its type's default. A string is borrowed. */
union ncref_value ncref_var_fill(const struct ncref_var *var);

#endif
