/* An open repository, and the steps that source.c takes to open one. */
#ifndef NCREF_SOURCES_ICECHUNK_REPOSITORY_H
#define NCREF_SOURCES_ICECHUNK_REPOSITORY_H

#include "model/batch.h"
#include "sources/icechunk/containers.h"
#include "sources/icechunk/file.h"
#include "sources/icechunk/icechunk.h"
#include "sources/zarr/store.h"

/* The state of its store, which owns it. */
struct ncref_repository {
    struct ncref_store *store;
    struct ncref_block repo_file; /* the FlatBuffer in "repo"; spec 1 has none */
    struct ncref_icechunk_id snapshot;
    struct ncref_containers containers;
    struct ncref_icechunk_array *arrays; /* a list; see index.h */
};

/* refs.c: fetches "repo", or else spec 1's refs, and sets `snapshot`. A guess gets one attempt. */
int ncref_repository_find(struct ncref_repository *repository, struct ncref_revision revision,
                          bool is_guess, bool *is_found, struct ncref_error *err);
/* Adds "branches" and "tags" to a JSON object. Fails with NCREF_EDENIED for want of a listing. */
int ncref_repository_list(const struct ncref_repository *repository, struct ncref_item *object,
                          struct ncref_error *err);

/* snapshot.c: fetches the snapshot and spec 1's configuration, and fills the store. */
int ncref_repository_read_snapshot(struct ncref_repository *repository, struct ncref_error *err);

#endif
