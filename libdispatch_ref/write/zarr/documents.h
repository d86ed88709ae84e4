/* From netCDF's terms to Zarr's: the inverse of import.h.
 *
 * The documents carry NCZarr annotations, so that importing them gives back the same types, order,
 * unlimited dimensions and attribute bytes, while xarray reads them as it would the netCDF file.
 * The data set may be only a description: neither its store nor its segments are used. */
#ifndef NCREF_WRITE_ZARR_DOCUMENTS_H
#define NCREF_WRITE_ZARR_DOCUMENTS_H

#include "sources/zarr/store.h"

/* How a variable is stored. All is borrowed, and every pointer may be null. */
struct ncref_zarr_layout {
    int zarr_format;       /* 2 or 3 */
    const uint64_t *chunk; /* null for a single chunk */
    /* Null for the variable's. May be shorter along one unlimited dimension: the rest is fill. */
    const uint64_t *shape;
    bool big_endian;

    /* v2 only: a dtype other than the type's own, such as "|S12" for NC_STRING, "<f2" for NC_FLOAT,
     * or a list of fields (whatever the type), which is imported as the variables NAME_FIELD. */
    const struct ncref_item *dtype;
    /* A list in the order of encoding. In v2 these are the `filters`, and NC_STRING without `dtype`
     * gets vlen-utf8 in front of them. In v3 it is the whole of `codecs`; null for uncompressed. */
    const struct ncref_item *codecs;
    const struct ncref_item *compressor; /* v2 only */
    bool is_order_f;                     /* v2 only */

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
 * complete, because its annotation lists its dimensions, variables and groups, and in v3 the
 * types of its variables' attributes. A name that cannot
 * be part of a key is NC_EBADNAME; model/names.h mends such names. */
int ncref_export_group(const struct ncref_group *group, int zarr_format,
                       struct ncref_documents *documents, struct ncref_error *err);
int ncref_export_var(const struct ncref_var *var, const struct ncref_zarr_layout *layout,
                     struct ncref_documents *documents, struct ncref_error *err);
void ncref_documents_reset(struct ncref_documents *documents);

/* The `metadata` alone, or null without memory. For an array, `layout` must have its `shape`, and
 * the spellings of `type` and `fill` are taken over. */
struct ncref_item *ncref_export_group_metadata(int zarr_format);
struct ncref_item *ncref_export_array_metadata(const struct ncref_zarr_layout *layout, int rank,
                                               bool is_vlen, struct ncref_item *type,
                                               struct ncref_item *fill);

/* v3's {"name": NAME, "configuration": CONFIGURATION}. Takes `configuration` over. */
struct ncref_item *ncref_export_extension(const char *name, struct ncref_item *configuration);
/* v3's codec from elements to bytes: "vlen-utf8" for text of any length, else "bytes". */
struct ncref_item *ncref_export_bytes_codec(bool is_text, bool big_endian);

/* Moves documents into a store that is being made, and resets them. `node` may be null. */
int ncref_documents_store(struct ncref_documents *documents, struct ncref_store *store,
                          const struct ncref_node **node, struct ncref_error *err);

#endif
