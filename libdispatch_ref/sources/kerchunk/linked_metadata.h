/* Metadata that a set does not hold but refers to, as Kerchunk's Zarr scanner writes it. */
#ifndef NCREF_SOURCES_KERCHUNK_LINKED_METADATA_H
#define NCREF_SOURCES_KERCHUNK_LINKED_METADATA_H

#include "model/ref_list.h"
#include "sources/zarr/store.h"

/* Starts zeroed. */
struct ncref_linked_metadata {
    struct ncref_ref_list refs;
    char **keys; /* one for each reference */
    size_t key_count;
    size_t key_capacity;
};

/* Records the key of the reference that the caller then appends to `refs`. */
int ncref_linked_metadata_add_key(struct ncref_linked_metadata *linked, const char *key,
                                  struct ncref_error *err);

/* Fetches all the documents at once and adds them to the store. */
int ncref_linked_metadata_fetch(const struct ncref_linked_metadata *linked,
                                struct ncref_store *store, struct ncref_error *err);

void ncref_linked_metadata_reset(struct ncref_linked_metadata *linked);

#endif
