/* Icechunk repositories as a source. A snapshot holds Zarr's documents, and its manifests say where
 * the chunks are. Neither ever changes, so an open data set stays at one version. */
#include "sources/icechunk/icechunk.h"

#include "io/location.h"
#include "io/url.h"
#include "sources/icechunk/index.h"
#include "sources/zarr/delegate.h"
#include "sources/zarr/root.h"

#include <stdlib.h>
#include <string.h>

static void free_repository(void *state)
{
    struct ncref_repository *repository = state;
    ncref_icechunk_arrays_free(repository->arrays);
    ncref_containers_reset(&repository->containers);
    ncref_block_reset(&repository->repo_file);
    free(repository);
}

/* Leaves *dataset null if the folder is no repository. */
static int fill_store(struct ncref_store *store, struct ncref_revision revision, bool is_guess,
                      struct ncref_dataset **dataset, struct ncref_error *err)
{
    struct ncref_repository *repository = calloc(1, sizeof *repository);
    if (!repository)
        return NCREF_FAIL_MEMORY(err);
    repository->store = store;
    store->state = repository;
    store->free_state = free_repository;
    bool is_found = false;
    NCREF_TRY(ncref_repository_find(repository, revision, is_guess, &is_found, err));
    if (!is_found)
        return NC_NOERR;
    NCREF_TRY(ncref_containers_use_remap(&repository->containers, store->settings, err));
    NCREF_TRY(ncref_repository_read_snapshot(repository, err));
    NCREF_TRY(ncref_store_seal(store, err));
    NCREF_TRY(ncref_dataset_import(store, dataset, err));
    (*dataset)->is_store = true;
    return NC_NOERR;
}

static int open_revision(const char *location, struct ncref_revision revision, bool is_guess,
                         const struct ncref_settings *settings, struct ncref_dataset **dataset,
                         struct ncref_error *err)
{
    struct ncref_store *store = NULL;
    NCREF_TRY(ncref_store_new_delegating(settings, location, "Icechunk", &store, err));
    int status = fill_store(store, revision, is_guess, dataset, err);
    ncref_store_release(store);
    return status;
}

static int open_named_revision(const char *location, struct ncref_revision revision,
                               const struct ncref_settings *settings,
                               struct ncref_dataset **dataset, struct ncref_error *err)
{
    *dataset = NULL;
    NCREF_TRY(open_revision(location, revision, false, settings, dataset, err));
    return *dataset ? NC_NOERR
                    : NCREF_FAIL(err, NCREF_EMISSING,
                                 "#%s= is for an Icechunk repository, and there is none here",
                                 revision.kind);
}

int ncref_icechunk_describe(const struct ncref_dataset *dataset, struct ncref_item *object,
                            struct ncref_error *err)
{
    if (!dataset->store || dataset->store->free_state != free_repository)
        return NC_NOERR;
    const struct ncref_repository *repository = dataset->store->state;
    if (!ncref_json_put_string(object, "snapshot", repository->snapshot.text))
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_repository_list(repository, object, err);
    return status == NCREF_EDENIED ? NC_NOERR : status;
}

/* A web address may be OPeNDAP's, which should not be kept waiting. That is the likelier if its
 * name has a suffix, or if its server did not simply say that Zarr's documents are not there. */
static bool deserves_round_trip(const struct ncref_probe *probe)
{
    const struct ncref_request *reply = &probe->root->batch.requests[NCREF_ZARR_JSON];
    struct ncref_url url = ncref_url_split(probe->location);
    if (reply->error.code == NCREF_EFETCH)
        return false; /* the server has had its time */
    if (!probe->is_guess || !ncref_url_is_web(&url) || strcasestr(probe->location, "zarr") ||
        strcasestr(probe->location, "icechunk"))
        return true;
    struct ncref_slice name = {url.path.start, 0};
    while (url.path.size > 0)
        name = ncref_slice_take(&url.path, '/');
    return !memchr(name.start, '.', name.size) &&
           (reply->outcome == NCREF_GOT_ABSENT || ncref_may_lack_document(reply));
}

static int open_main(struct ncref_probe *probe, struct ncref_dataset **dataset,
                     struct ncref_error *err)
{
    return open_revision(probe->location, (struct ncref_revision){0}, probe->is_guess,
                         probe->options->settings, dataset, err);
}

const struct ncref_source ncref_source_icechunk = {
    .is_folder = true,
    .suffixes = {".icechunk"},
    .sniff = deserves_round_trip,
    .open = open_main,
    .open_revision = open_named_revision,
};
