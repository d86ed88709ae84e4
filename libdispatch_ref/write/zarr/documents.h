/* From netCDF's terms to Zarr's: the inverse of sources/zarr/import/.
 *
 * The documents carry NCZarr annotations, so that importing them gives back the same types, order,
 * unlimited dimensions and attribute bytes, while xarray reads them as it would the netCDF file.
 * The data set may be only a description: neither its store nor its segments are used. */
#ifndef NCREF_WRITE_ZARR_DOCUMENTS_H
#define NCREF_WRITE_ZARR_DOCUMENTS_H

#include "sources/zarr/store.h"
#include "write/zarr/spelling.h"

/* How a variable is stored. All is borrowed, and every pointer may be null. */
struct ncref_zarr_layout {
    int zarr_format;       /* 2 or 3 */
    const uint64_t *shape; /* null for the variable's */
    const uint64_t *chunk; /* null for a single chunk */
    const uint64_t *shard; /* v3 only; in elements */
    bool big_endian;
    bool is_order_f; /* v2 only */
    /* v2 only: a dtype other than the type's own, such as "|S12" for text or "<f2" for a float. */
    const struct ncref_dtype *dtype;
    /* A list in the order of encoding. The codec that turns elements into bytes is put in front of
     * it, unless there is a `dtype`. */
    const struct ncref_item *codecs;
    bool has_compressor; /* v2 only: the last of them is the `compressor`, and no filter */
    /* What an absent chunk reads as, in the variable's type. Null if every chunk is stored. */
    const union ncref_value *absent;
};

/* A node's documents: .zgroup or .zarray and .zattrs, or zarr.json and its member `attributes`,
 * which is not yet inside it. */
struct ncref_documents {
    char *path; /* "" for the root, else "a/b" */
    struct ncref_item *metadata;
    struct ncref_item *attributes;
};

/* Each fills zeroed documents, which the caller resets also after a failure. A group must be
 * complete, because its annotation lists its dimensions, variables and groups, and in v3 the types
 * of its variables' attributes. A name that cannot be part of a key is NC_EBADNAME. */
int ncref_export_group(const struct ncref_group *group, int zarr_format,
                       struct ncref_documents *documents, struct ncref_error *err);
int ncref_export_var(const struct ncref_var *var, const struct ncref_zarr_layout *layout,
                     struct ncref_documents *documents, struct ncref_error *err);
void ncref_documents_reset(struct ncref_documents *documents);

/* The start of a "group"'s or an "array"'s `metadata`, and the whole of an array's. `layout` must
 * have its `shape`, and `type` and `fill` are taken over. Null without memory. */
struct ncref_item *ncref_export_node(int zarr_format, const char *node_type);
struct ncref_item *ncref_export_array_metadata(const struct ncref_zarr_layout *layout, int rank,
                                               bool is_vlen, struct ncref_item *type,
                                               struct ncref_item *fill);

/* Moves the documents into the object `all` under their keys, and leaves the path. Takes `all` over
 * and returns it; null without memory. */
struct ncref_item *ncref_with_documents(struct ncref_item *all, struct ncref_documents *documents);

/* original.c keeps what netCDF's terms cannot say of a source that was read from Zarr's JSON. */

/* netCDF shows nested attributes as text, but they were JSON and stay so. `attrs` are those from
 * which `documents` were exported. Does nothing for other sources. */
int ncref_original_restore_nested(const struct ncref_dataset *source,
                                  const struct ncref_attrs *attrs,
                                  struct ncref_documents *documents, struct ncref_error *err);
/* Whether the source is a Zarr store that netCDF had no part in. */
bool ncref_is_plain_zarr(const struct ncref_dataset *source);
/* For such a source, these replace ncref_export_group and ncref_export_var. They keep paths, types
 * and attributes, and move only what the two Zarr formats keep in different places. `var` shows the
 * array, or is null. `storage` gives the new shape, chunks and codecs. */
int ncref_original_group(const struct ncref_node *node, int zarr_format,
                         struct ncref_documents *documents, struct ncref_error *err);
int ncref_original_array(const struct ncref_node *node, const struct ncref_var *var,
                         const struct ncref_zarr_layout *storage, struct ncref_documents *documents,
                         struct ncref_error *err);

#endif
