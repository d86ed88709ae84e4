/* Where a data set's metadata and chunks are: one interface over reference sets and Zarr stores.
 *
 * A store is fixed once open, so threads and opens share it. Finding a chunk never blocks: where
 * the answer lies in a Parquet partition or a shard's index, the store says how to fetch that, and
 * the caller fetches it, keeps it as long as it likes, and asks again. */
#ifndef NCREF_SOURCES_ZARR_STORE_H
#define NCREF_SOURCES_ZARR_STORE_H

#include "model/dataset.h"
#include "sources/zarr/array/array.h"

#include <stdatomic.h>

/* A group or an array. */
struct ncref_node {
    struct ncref_chunk_index index; /* of an array */
    struct ncref_store *store;
    const char *path;              /* "" for the root, else "a/b" */
    struct ncref_item *metadata;   /* .zgroup, .zarray or zarr.json; null for an implied group */
    struct ncref_item *attributes; /* .zattrs, or what was zarr.json's member; may be null */
    struct ncref_layout *array;    /* null for a group */
    struct ncref_array_version *version; /* in a Zarr store; see refs/version.h */
};

struct ncref_store;

/* What an absent chunk is, in an array without a fill_value. In a set, the first reference to a
 * target decides for all arrays: see ncref_absence_shown_by. */
enum ncref_absence {
    NCREF_ABSENCE_UNKNOWN, /* until a Parquet partition is read */
    NCREF_LEFT_OUT,        /* by Zarr, so it reads as zero */
    NCREF_HOLE_IN_FILE,    /* which reads as netCDF's fill */
};

static inline enum ncref_absence ncref_absence_shown_by(const struct ncref_ref *ref)
{
    return ref->kind == NCREF_REF_RANGE    ? NCREF_HOLE_IN_FILE
           : ref->kind == NCREF_REF_OBJECT ? NCREF_LEFT_OUT
                                           : NCREF_ABSENCE_UNKNOWN;
}

struct ncref_store_form {
    const char *name; /* for people: "Kerchunk JSON" */

    /* `index` is null, or what parse_index made of the index that an earlier answer named. */
    int (*locate)(const struct ncref_store *store, const struct ncref_node *node, uint64_t chunk,
                  const struct ncref_block *index, struct ncref_ref *ref, struct ncref_error *err);
    /* Turns a fetched index into one flat block. Null in forms without indexes. An index that is
     * absent never gets here: its chunks are all absent. */
    int (*parse_index)(const struct ncref_store *store, const struct ncref_node *node,
                       uint64_t number, const uint8_t *bytes, size_t size,
                       struct ncref_block *index, struct ncref_error *err);
    /* Visits every chunk that is not known to be absent. May fetch, and so block. */
    int (*each_ref)(const struct ncref_store *store, const struct ncref_node *node,
                    ncref_ref_visitor *visit, void *context, struct ncref_error *err);
    /* Frees `state` and each array's `refs`. */
    void (*release)(struct ncref_store *store);
};

struct ncref_store {
    const struct ncref_store_form *form;
    void *state;            /* the form's own */
    char *location;         /* of the set's file or the store's folder */
    struct ncref_map nodes; /* path to struct ncref_node, the root first, parents before children */
    const struct ncref_settings *settings; /* as they were at its open */
    atomic_size_t users;
    enum ncref_absence absence;

    struct ncref_store_version *version; /* null unless it is a folder */
    /* Where a Zarr store's own documents were read and it has consolidated metadata too, the paths
     * of the arrays that this describes wrongly or lacks, and of those that only it has. */
    struct ncref_map stale;
    struct ncref_map lost;
};

/* A store with one user and an empty root group. */
int ncref_store_new(const struct ncref_store_form *form, const char *location,
                    struct ncref_store **store, struct ncref_error *err);
struct ncref_store *ncref_store_retain(struct ncref_store *store);
void ncref_store_release(struct ncref_store *store);

/* Whether a key's last part is .zgroup, .zarray, .zattrs or zarr.json. */
bool ncref_key_is_metadata(const char *key, size_t size);

/* Adds the document for such a key, in any order, and the groups that its path implies. Takes
 * `document` over, also on failure. The message names the key. */
int ncref_store_add_metadata(struct ncref_store *store, const char *key,
                             struct ncref_item *document, struct ncref_error *err);

/* The same for a document's text. */
int ncref_store_add_metadata_text(struct ncref_store *store, const char *key, const void *text,
                                  size_t size, struct ncref_error *err);

/* The node of an index, in a data set that has a `store`. */
static inline const struct ncref_node *ncref_index_node(const struct ncref_chunk_index *index)
{
    return (const struct ncref_node *)index;
}

/* Comes after the last document, and fills each array's `index`. */
void ncref_store_make_indexes(struct ncref_store *store);

static inline struct ncref_node *ncref_store_node_at(const struct ncref_store *store, size_t i)
{
    return store->nodes.entries[i].value;
}

#define NCREF_GROUP_NOTE "_nczarr_group"
#define NCREF_ARRAY_NOTE "_nczarr_array"
#define NCREF_ATTR_NOTE "_nczarr_attr"

/* One of NCZarr's three notes, or null. Up to netCDF-C 4.9.2 they are in .zgroup and .zarray. */
const struct ncref_item *ncref_note(const struct ncref_node *node, const char *name);

/* Fails if the store's STRICT does not let the object at `location` be absent. */
int ncref_store_check_absent(const struct ncref_store *store, bool is_expected,
                             const char *location, struct ncref_error *err);

/* The location to fetch for a reference that has a target. The caller frees it. */
int ncref_ref_location(const struct ncref_store *store, const struct ncref_ref *ref,
                       char **location, struct ncref_error *err);

/* Going away: use the fingerprints of the data set. */
struct ncref_fingerprint;
#define NCREF_FINGERPRINTS "_ncref_targets"
/* Fills a map from each target, as the store's references write it, to its line. The lines are the
 * store's, so the map is reset without a function. */
int ncref_fingerprints_index(const struct ncref_store *store, struct ncref_map *lines,
                             struct ncref_error *err);
/* The same, from the location that ncref_ref_location gives each target. */
int ncref_fingerprints_by_location(const struct ncref_store *store, struct ncref_map *lines,
                                   struct ncref_error *err);

/* These add to a store that is being made, after its root's attributes, which would replace
 * them. Of two lines for one target the later counts. */
int ncref_fingerprints_put(struct ncref_store *store, const char *target, const char *line,
                           struct ncref_error *err);
int ncref_fingerprints_record(struct ncref_store *store, const char *target,
                              const struct ncref_fingerprint *fingerprint, struct ncref_error *err);

#endif
