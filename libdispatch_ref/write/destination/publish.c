/* Writes a store's metadata, once all its chunks are there. Whatever opens must be complete, so the
 * documents go from the deepest up, a level at a time. */
#include "write/destination/steps.h"

#include "io/location.h"
#include "write/output/uploads.h"

#include <stdlib.h>

#define MOST_BYTES_IN_FLIGHT (8 * NCREF_MIB)

/* Zarr v2 has consolidated metadata in a document of its own. Each of the root's two documents then
 * opens a complete store without the other. */
static bool consolidate_v2(struct ncref_item *all)
{
    struct ncref_item *head = ncref_json_pair("zarr_consolidated_format", ncref_json_new_int64(1));
    return ncref_json_put(all, ".zmetadata",
                          ncref_json_with(head, "metadata", ncref_json_copy(all)));
}

static bool consolidate_v3(struct ncref_item *all)
{
    struct ncref_item *root = all->first;
    struct ncref_item *members = ncref_json_new_object();
    for (const struct ncref_item *document = root->next; document; document = document->next) {
        char *path = strndup(document->name, ncref_key_folder_size(document->name));
        members = ncref_json_with(members, path, path ? ncref_json_copy(document) : NULL);
        free(path);
    }
    struct ncref_item *head = ncref_json_pair("kind", ncref_json_new_string("inline"));
    head = ncref_json_with(head, "must_understand", ncref_json_new_bool(false));
    return ncref_json_put(root, "consolidated_metadata",
                          ncref_json_with(head, "metadata", members));
}

static int upload(struct ncref_destination *destination, struct ncref_uploads *uploads,
                  const struct ncref_item *document, struct ncref_error *err)
{
    /* tensorstore reads a v3 array's own document and refuses a bare NaN. xarray needs one, and
     * finds it in the consolidated metadata. */
    bool is_strict = strcmp(ncref_key_leaf(document->name), "zarr.json") == 0 &&
                     ncref_json_member(document, "shape");
    struct ncref_buf text = {0};
    (is_strict ? ncref_json_print_strict : ncref_json_print)(document, &text);
    ncref_buf_puts(&text, "\n");
    const char *old = ncref_map_get(&destination->shown, document->name);
    struct ncref_block bytes = {0};
    int status = text.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR && (!old || strcmp(old, text.data) != 0))
        status = ncref_block_resize(&bytes, text.size, err);
    if (bytes.data) {
        memcpy(bytes.data, text.data, text.size);
        status = ncref_uploads_add(uploads, document->name, &bytes, err);
    }
    if (status == NC_NOERR && destination->grows) {
        status = ncref_map_put(&destination->shown, document->name, text.data, err);
        if (status == NC_NOERR) {
            free((void *)old);
            return NC_NOERR;
        }
    }
    ncref_buf_reset(&text);
    return status;
}

/* Someone may have deleted the folder, lock and all, and another copy may have started there. That
 * one must fail too, since this one went on writing. */
static int check_marker(const struct ncref_destination *destination, struct ncref_error *err)
{
    struct ncref_item *marker = NULL;
    int status = ncref_key_get_json(destination->folder, NCREF_COPY_MARKER, &marker, err);
    if (status == NCREF_EDENIED) /* a bucket may allow writing alone */
        return NC_NOERR;
    bool is_foreign = status == NC_NOERR && ncref_marker_mismatch(marker, &destination->state);
    const struct ncref_item *nodes = ncref_marker_nodes(marker);
    if (is_foreign && nodes)
        status = ncref_marker_write(destination->folder, ncref_json_copy(nodes),
                                    ncref_marker_grows(marker), err);
    ncref_json_free(marker);
    if (status != NC_NOERR || !is_foreign)
        return status;
    return NCREF_FAIL(err, NC_EEXIST,
                      "%s: it was deleted, or another copy wrote to it, while this one ran; "
                      "start over with --overwrite",
                      ncref_location_shown(destination->folder.location).text);
}

/* A program's files are left to the system, as netCDF leaves them, unless an old store must go. */
static int sync_folder(const struct ncref_destination *destination, struct ncref_error *err)
{
    bool may_wait = destination->grows && destination->state.place == NCREF_FINAL;
    return may_wait ? NC_NOERR : ncref_folder_sync(destination->folder, err);
}

int ncref_destination_hide(struct ncref_destination *destination, struct ncref_error *err)
{
    if (destination->shown.count == 0)
        return NC_NOERR;
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    NCREF_TRY(ncref_documents_delete(&destination->shown, destination->folder, err));
    ncref_map_reset(&destination->shown, free);
    return NC_NOERR;
}

static bool is_in_output(const struct ncref_output *output, const char *key)
{
    size_t size = ncref_key_folder_size(key);
    return ncref_map_find(&output->groups, key, size) || ncref_map_find(&output->arrays, key, size);
}

/* The documents of what was renamed go while the marker still names it. */
int ncref_destination_mark(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    NCREF_TRY(check_marker(destination, err));
    for (size_t i = 0; i < destination->shown.count; i++)
        if (!is_in_output(destination->output, destination->shown.entries[i].key))
            NCREF_TRY(ncref_destination_hide(destination, err));
    return ncref_marker_update(destination, err);
}

static int upload_all(struct ncref_destination *destination, const struct ncref_item *all,
                      struct ncref_uploads *uploads, struct ncref_error *err)
{
    const struct ncref_item *document;
    size_t deepest = 0;
    /* Zarr v2's attributes open nothing, so they go while the marker is checked. */
    NCREF_JSON_EACH (document, all) {
        deepest = ncref_max(deepest, ncref_key_level(document->name));
        if (ncref_key_level(document->name) == 0)
            NCREF_TRY(upload(destination, uploads, document, err));
    }
    if (!destination->grows)
        NCREF_TRY(check_marker(destination, err));
    for (size_t level = deepest; level > 0; level--) {
        NCREF_TRY(ncref_uploads_drain(uploads, err));
        if (level == 1)
            NCREF_TRY(sync_folder(destination, err));
        NCREF_JSON_EACH (document, all)
            if (ncref_key_level(document->name) == level)
                NCREF_TRY(upload(destination, uploads, document, err));
    }
    NCREF_TRY(ncref_uploads_drain(uploads, err));
    return sync_folder(destination, err);
}

static int write_metadata(struct ncref_destination *destination, struct ncref_error *err)
{
    struct ncref_output *output = destination->output;
    struct ncref_item *all = ncref_output_documents(output);
    bool ok = all && (output->groups.count == 0 ||
                      (output->zarr_format == 2 ? consolidate_v2(all) : consolidate_v3(all)));
    struct ncref_uploads uploads = NCREF_UPLOADS_INIT(destination->folder, MOST_BYTES_IN_FLIGHT);
    int status = ok ? upload_all(destination, all, &uploads, err) : NCREF_FAIL_MEMORY(err);
    (void)ncref_uploads_drain(&uploads, &(struct ncref_error){0});
    ncref_json_free(all);
    return status;
}

int ncref_destination_show(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_lock_check(destination->lock, err));
    NCREF_TRY(write_metadata(destination, err));
    return ncref_staging_finish(destination, err);
}

int ncref_destination_publish(struct ncref_destination *destination, struct ncref_error *err)
{
    NCREF_TRY(ncref_destination_show(destination, err));
    /* The marker goes last, so that the same command finishes what a kill leaves undone. */
    return ncref_lock_release(destination->lock, NCREF_COPY_MARKER, err);
}
