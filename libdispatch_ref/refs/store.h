/* Where a data set's metadata and chunks are: one interface over reference sets and Zarr stores.
 *
 * A store is fixed once open, so threads and opens share it. Finding a chunk never blocks: where
 * the answer lies in a Parquet partition or a shard's index, the store says how to fetch that, and
 * the caller fetches it, keeps it as long as it likes, and asks again. */
#ifndef NCREF_REFS_STORE_H
#define NCREF_REFS_STORE_H

#include "base/map.h"
#include "base/settings.h"
#include "refs/array/array.h"

#include <stdatomic.h>

/* A group or an array. */
struct ncref_node {
    const char *path;              /* "" for the root, else "a/b" */
    struct ncref_item *metadata;   /* .zgroup, .zarray or zarr.json; null for an implied group */
    struct ncref_item *attributes; /* .zattrs, or what was zarr.json's member; may be null */
    struct ncref_array *array;     /* null for a group */
    struct ncref_array_version *version; /* in a Zarr store; see refs/version.h */
};

enum ncref_ref_kind {
    NCREF_REF_ABSENT,
    NCREF_REF_INLINE, /* `bytes` and `length` */
    NCREF_REF_RANGE,  /* `length` bytes at `offset` of `target` */
    NCREF_REF_OBJECT, /* all of `target` */
    NCREF_REF_SUFFIX, /* the last `length` bytes of `target`; only an index lies so */
};

/* Stands for the null that a JSON set has where it leaves the target to its reader. */
#define NCREF_NULL_TARGET "(null)"

/* Where some bytes are. Starts zeroed, may be filled again and again, and is then reset. Its
 * pointers last until then, and no longer than the store or the index that they came from. */
struct ncref_ref {
    enum ncref_ref_kind kind;
    const char *target; /* see ncref_ref_location */
    uint64_t offset;
    uint64_t length;
    const uint8_t *bytes;
    bool is_key;        /* `target` is a key of the store itself, not a target that a set names */
    bool may_be_absent; /* "no such key" means that there is no such chunk or index */
    bool is_expected;   /* but the store says that there should be */

    bool is_index;  /* this is not the chunk but the index to fetch first, */
    uint64_t index; /* which has this number within the array */

    struct ncref_buf scratch; /* for a store that has to make `target` up */
};

struct ncref_store;

/* Called in ascending order of `chunk`. Any status but NC_NOERR ends the walk. */
typedef int ncref_ref_visitor(void *context, uint64_t chunk, const struct ncref_ref *ref,
                              struct ncref_error *err);

enum ncref_answer { NCREF_NOT_YET_KNOWN, NCREF_NO, NCREF_YES };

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
    atomic_int has_ranges; /* an enum ncref_answer; see ncref_store_find_ranges */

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

static inline struct ncref_node *ncref_store_node_at(const struct ncref_store *store, size_t i)
{
    return store->nodes.entries[i].value;
}

#define NCREF_GROUP_NOTE "_nczarr_group"
#define NCREF_ARRAY_NOTE "_nczarr_array"
#define NCREF_ATTR_NOTE "_nczarr_attr"

/* One of NCZarr's three notes, or null. Up to netCDF-C 4.9.2 they are in .zgroup and .zarray. */
const struct ncref_item *ncref_note(const struct ncref_node *node, const char *name);

/* Whether the store refers to ranges of files, so that an absent chunk is a hole in a file and not
 * one that Zarr left out. Its first reference to a target tells. May fetch, and so block. */
int ncref_store_find_ranges(const struct ncref_store *store, bool *has_ranges,
                            struct ncref_error *err);

static inline bool ncref_strict_allows_absent(uint64_t strict, bool is_expected)
{
    return strict == NCREF_STRICT_OFF || (strict == NCREF_STRICT_AUTO && !is_expected);
}

/* Fails if the store's STRICT does not let the object at `location` be absent. */
int ncref_store_check_absent(const struct ncref_store *store, bool is_expected,
                             const char *location, struct ncref_error *err);

/* The location to fetch for a reference that has a target. The caller frees it. */
int ncref_ref_location(const struct ncref_store *store, const struct ncref_ref *ref,
                       char **location, struct ncref_error *err);
void ncref_ref_reset(struct ncref_ref *ref);

#endif
