/* What the files share that turn a document's tree into a data set. groups.c walks the tree, and
 * calls the others. NCREF_EUNFIT says why one variable cannot be shown or read. */
#ifndef NCREF_SOURCES_DMRPP_IMPORT_H
#define NCREF_SOURCES_DMRPP_IMPORT_H

#include "sources/dmrpp/document.h"
#include "sources/dmrpp/granules.h"

#define NCREF_DMRPP_MOST_MEMBERS 1024

struct ncref_dmrpp_import {
    struct ncref_scan scan;
    const struct ncref_dmrpp_node *root;
    struct ncref_granules *granules;
    uint64_t expanded_bytes; /* see ncref_dmrpp_expand */

    /* By their paths in the document. */
    struct ncref_map groups, dims, enumerations;
    struct ncref_map dims_by_length;
};

/* What becomes one variable: a member of a structure, or else the whole array. */
struct ncref_dmrpp_member {
    const struct ncref_dmrpp_node *node;
    struct ncref_var *var;
    uint64_t count; /* of its values in one element of the array */
};

/* A variable of the document. */
struct ncref_dmrpp_array {
    const struct ncref_dmrpp_node *node;
    const char *path; /* in the granule, as far as the document tells */
    bool is_structure;
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
    uint64_t string_bytes; /* of each string, or 0 */
    struct ncref_dmrpp_member *members;
    size_t member_count;
};

/* Counts what is about to be made, against the limit. */
static inline int ncref_dmrpp_expand(struct ncref_dmrpp_import *import, uint64_t count,
                                     uint64_t bytes, struct ncref_error *err)
{
    if (!NCREF_MUL_FITS(count, bytes, &bytes) ||
        bytes > NCREF_DMRPP_MOST_BYTES - import->expanded_bytes)
        return NCREF_FAIL(err, NCREF_EBROKEN, "the DMR++ document expands to more than 1 GiB");
    import->expanded_bytes += bytes;
    return NC_NOERR;
}

/* groups.c: fills the scan's data set. */
int ncref_dmrpp_import(struct ncref_dmrpp_import *import, struct ncref_error *err);

/* attrs.c. The netCDF type for one of DAP4's, or NC_NAT. */
nc_type ncref_dmrpp_type(const char *name);
/* The `Attribute` of that name, and its first value. Each gives null if there is none. */
const struct ncref_dmrpp_node *ncref_dmrpp_attr(const struct ncref_dmrpp_node *owner,
                                                const char *name);
const char *ncref_dmrpp_attr_text(const struct ncref_dmrpp_node *owner, const char *name);
/* Adds the attributes of a group, or with `var` those of a variable. */
int ncref_dmrpp_put_attrs(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_node *owner,
                          const struct ncref_var *var, struct ncref_attrs *attrs,
                          struct ncref_error *err);
/* Describes an `Enumeration` by CF's flag_values and flag_meanings. */
int ncref_dmrpp_put_flags(const struct ncref_dmrpp_node *enumeration, struct ncref_var *var,
                          struct ncref_error *err);

/* values.c: gives the variables the values that the document itself holds, if it does. */
int ncref_dmrpp_put_values(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_array *array,
                           bool *is_done, struct ncref_error *err);

/* chunks.c: gives them references to their chunks. */
int ncref_dmrpp_put_chunks(struct ncref_dmrpp_import *import, const struct ncref_dmrpp_array *array,
                           struct ncref_error *err);

#endif
