/* The Zarr documents of a data set, by their paths. Zarr stores and both forms of reference set
 * collect theirs here, and import/ turns them into netCDF's terms.
 *
 * A store is fixed once open, so threads and opens share it. */
#ifndef NCREF_SOURCES_ZARR_STORE_H
#define NCREF_SOURCES_ZARR_STORE_H

#include "model/dataset.h"
#include "model/memory_index.h"
#include "model/version.h"
#include "sources/zarr/array/array.h"

#include <stdatomic.h>

/* What an open saw of a folder, which is a store's or an array's, for the checks of version.c. */
struct ncref_folder_version {
    /* An array's .zarray and .zattrs, or its zarr.json, if they were read. Of a store, the first
     * document at its root. */
    struct ncref_document_version documents[NCREF_ARRAY_DOCUMENTS];
    uint64_t inode; /* on disk */
};

/* What an absent chunk is, in an array without a fill_value. In a set, a reference to a target
 * tells. In JSON that is the array's first, if it has any. Otherwise it is the set's first. */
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

/* A group or an array. */
struct ncref_node {
    union {
        struct ncref_chunk_index index;   /* of an array */
        struct ncref_memory_index memory; /* the same, in a JSON set */
    };
    struct ncref_store *store;
    const struct ncref_node *parent; /* null for the root */
    const char *path;                /* "" for the root, else "a/b" */
    struct ncref_item *metadata;     /* .zgroup, .zarray or zarr.json; null for an implied group */
    struct ncref_item *attributes;   /* .zattrs, or what was zarr.json's member; may be null */
    struct ncref_layout *array;      /* null for a group; its `refs` is null or a malloc block */
    const struct ncref_item *annotations;    /* those that its group keeps for it, or null */
    const struct ncref_chunk_index *objects; /* see delegate.h */
    enum ncref_absence absence;              /* as far as its own references have told */
    struct ncref_folder_version version;
    /* In a remote store that was opened from consolidated metadata, `metadata` as it was there. */
    struct ncref_item *consolidated;
};

struct ncref_store {
    const char *form;       /* for people: "Kerchunk JSON" */
    char *location;         /* of the set's file or the store's folder */
    struct ncref_map nodes; /* path to struct ncref_node, the root first, parents before children */
    const struct ncref_settings *settings; /* as they were at its open */
    atomic_size_t users;
    enum ncref_absence absence;
    struct ncref_ref_list refs; /* of a JSON set */
    bool has_linked_metadata;   /* such a set only refers to some of its documents */

    /* The rest is for a folder. A form sets these three before it adds a document. */
    struct ncref_chunk_index index;  /* what each array's starts as */
    bool is_zarr;                    /* and not a Parquet set */
    void *state;                     /* the form's own; null or a malloc block, */
    void (*free_state)(void *state); /* unless this is set */

    struct ncref_open_time time;
    const char *root_key; /* of the document in `version` */
    struct ncref_folder_version version;
    bool is_consolidated;   /* the arrays' metadata came from that document */
    bool has_own_documents; /* and each array should have a copy of its own */
    bool is_unclosed;       /* see NCREF_UNCLOSED */
    /* Where a Zarr store's own documents were read and it has consolidated metadata too, the paths
     * of the arrays that this describes wrongly or lacks, and of those that only it has. */
    struct ncref_map stale;
    struct ncref_map lost;
};

/* An empty JSON set with one user. */
int ncref_store_new(const struct ncref_settings *settings, const char *location,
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

/* These two take consolidated metadata apart and add its documents. The first is given a
 * .zmetadata, and the second what ncref_take_consolidated_v3 returned. */
int ncref_store_add_consolidated_v2(struct ncref_store *store, struct ncref_item *zmetadata,
                                    struct ncref_error *err);
int ncref_store_add_consolidated_v3(struct ncref_store *store, struct ncref_item *consolidated,
                                    struct ncref_error *err);
/* Removes "consolidated_metadata" from a zarr.json, and returns it if it holds documents. */
struct ncref_item *ncref_take_consolidated_v3(struct ncref_item *document);

/* Makes an array's layout and index from its `metadata`, in place of any earlier ones. */
int ncref_node_parse_array(struct ncref_node *node, struct ncref_error *err);
/* Makes every read of an array fail with the message that is in `err`. */
int ncref_node_refuse(const struct ncref_node *node, struct ncref_error *err);

/* Finds the node of that name in a group. There is none for a null name. */
int ncref_node_find_child(const struct ncref_node *group, const char *name,
                          struct ncref_node **child, struct ncref_error *err);

/* Comes after the last document and the last reference. */
int ncref_store_seal(struct ncref_store *store, struct ncref_error *err);

/* Describes a store in netCDF's terms, and retains it. Fetches nothing. */
int ncref_dataset_import(struct ncref_store *store, struct ncref_dataset **dataset,
                         struct ncref_error *err);

/* "PATH/NAME", or NAME at the root, for the caller to free. Null without memory. */
char *ncref_key_in(const char *path, const char *name);

/* The node of an index, in a data set that has a `store`. */
static inline const struct ncref_node *ncref_index_node(const struct ncref_chunk_index *index)
{
    return (const struct ncref_node *)index;
}

static inline struct ncref_node *ncref_store_node_at(const struct ncref_store *store, size_t i)
{
    return store->nodes.entries[i].value;
}

#endif
