/* What the steps of an import share. groups.c runs them. */
#ifndef NCREF_SOURCES_ZARR_IMPORT_IMPORTER_H
#define NCREF_SOURCES_ZARR_IMPORT_IMPORTER_H

#include "sources/zarr/store.h"

/* An array of the store, or the description of a segmented variable in the form of one. */
struct ncref_imported_array {
    struct ncref_node node; /* stands in for a segmented variable, and owns its `array` */
    const struct ncref_node *described;
    const struct ncref_item *segments; /* its member of the attribute NCREF_SEGMENTS, or null */
    const struct ncref_node *folder;   /* the group that holds the parts */
    bool is_done;
};

/* A group of the store. */
struct ncref_scope {
    const struct ncref_node *node;
    const char *name;
    struct ncref_scope *parent;
    struct ncref_group *group;
    struct ncref_map children; /* names to scopes, which the importer owns */
    struct ncref_map arrays;   /* names to arrays, owned */
    struct ncref_map taken;    /* names that a mended or made-up one must avoid */
    struct ncref_map used;     /* names to the dimensions that they mean in this group */
    struct ncref_scope *next;  /* in the order of definition, each group before those inside it */
};

struct ncref_importer {
    struct ncref_dataset *dataset;
    struct ncref_map scopes;   /* paths to scopes, owned, the root first */
    struct ncref_map declared; /* full names, such as "/g/y", to annotated dimensions */
    struct ncref_scope *first; /* in the order of definition, */
    struct ncref_scope **end;  /* and the end of that list */
    struct ncref_error *err;
};

/* attrs.c: `owner_type` is the variable's, or NC_NAT for a group. Leaves out annotations, and a
 * _FillValue that the variable cannot hold. */
int ncref_import_attrs(const struct ncref_node *node, nc_type owner_type, struct ncref_attrs *attrs,
                       struct ncref_error *err);

/* dims.c */

/* Defines the dimensions that the group's annotation lists. */
int ncref_import_declared_dims(struct ncref_importer *in, struct ncref_scope *scope);
/* Lengthens annotated dimensions to an array that another tool has extended. */
void ncref_import_grow_dims(struct ncref_importer *in, const struct ncref_node *node);
/* 0 for the arrays of one element that NCZarr writes for scalars, else the array's rank. */
int ncref_import_rank(const struct ncref_node *node);
/* The name that an array gives an axis, without any path, or null if it has no real one. */
const char *ncref_import_dim_name(const struct ncref_node *node, int axis);
/* Finds or defines the dimensions of the array `name`. */
int ncref_import_dims(struct ncref_importer *in, struct ncref_scope *scope, const char *name,
                      const struct ncref_node *node, struct ncref_dim **dims);
/* Finds or defines a dimension that is known only by its length. */
int ncref_import_anonymous_dim(struct ncref_importer *in, uint64_t length, struct ncref_dim **dim);
/* Makes dimensions unlimited in the groups that have no annotation. */
int ncref_import_record_dims(struct ncref_importer *in);

/* vars.c: adds the variable, or one for each member of a struct. */
int ncref_import_var(struct ncref_importer *in, struct ncref_scope *scope, const char *name,
                     const struct ncref_imported_array *array);

/* segments.c */

/* Where a variable's values lie in an array. */
struct ncref_array_use {
    const struct ncref_node *node;
    const struct ncref_field *field; /* of a struct, or null */
    uint64_t skipped;                /* positions at the start of the segment axis */
    bool unpacks;
};

/* The array's fill_value as a value of the type that shows it; `text` backs a string. */
int ncref_import_fill_value(const struct ncref_array_use *place, bool *has_value,
                            union ncref_value *value, struct ncref_buf *text,
                            struct ncref_error *err);
/* Gives a variable the segment of an array, and a gap for what the array is too short to cover. */
int ncref_import_array(struct ncref_importer *in, struct ncref_var *var,
                       const struct ncref_array_use *place);
/* Gives a segmented variable its segments. */
int ncref_import_parts(struct ncref_importer *in, struct ncref_var *var,
                       const struct ncref_imported_array *array);

#endif
