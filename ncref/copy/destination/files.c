#include "copy/destination/files.h"

#include "base/checked.h"
#include "copy/destination/keys.h"
#include "io/io.h"
#include "io/location.h"
#include "io/write.h"
#include "model/batch.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TEXT_BYTES (64 * NCREF_KIB)
#define MOST_DOCUMENT_BYTES NCREF_GIB
#define DOCUMENTS_AT_ONCE 64

int ncref_key_put(const char *folder, const char *key, const char *text, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    int status = ncref_io_put(ncref_settings_current(), location, text, strlen(text),
                              NCREF_WRITE_DURABLE, err);
    free(location);
    return status;
}

int ncref_key_get(const char *folder, const char *key, struct ncref_block *text,
                  struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    struct ncref_request request = {
        .location = location, .span = NCREF_SPAN_WHOLE, .length = MOST_TEXT_BYTES};
    int status = ncref_io_run(ncref_settings_current(), &request, 1, err);
    if (status == NC_NOERR)
        *text = request.body;
    else
        ncref_block_reset(&request.body);
    free(location);
    return status;
}

int ncref_keys_add(struct ncref_keys *list, const char *key, struct ncref_error *err)
{
    char *copy = NCREF_RESERVE(list->keys, list->capacity, list->count + 1) ? strdup(key) : NULL;
    if (!copy)
        return NCREF_FAIL_MEMORY(err);
    list->keys[list->count++] = copy;
    return NC_NOERR;
}

void ncref_keys_forget(struct ncref_keys *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->keys[i]);
    free(list->keys);
    *list = (struct ncref_keys){.folder = list->folder};
}

int ncref_keys_delete(struct ncref_keys *list, int status, struct ncref_error *err)
{
    if (status == NC_NOERR && list->count > 0)
        status = ncref_io_delete(ncref_settings_current(), list->folder,
                                 (const char *const *)list->keys, list->count, err);
    ncref_keys_forget(list);
    return status;
}

static int visit_reply(const struct ncref_request *request, const char *key,
                       ncref_document_visitor *visit, void *context, struct ncref_error *err)
{
    if (request->outcome != NCREF_GOT_BYTES)
        return NC_NOERR;
    struct ncref_item *document = NULL;
    int status = ncref_json_parse(request->body.data, request->body.size, &document, err);
    if (status != NC_ENOMEM)
        status = visit(context, key, status == NC_NOERR ? document : NULL, err);
    ncref_json_free(document);
    return status;
}

static int read_run(const char *folder, char *const *keys, size_t count,
                    ncref_document_visitor *visit, void *context, struct ncref_error *err)
{
    const struct ncref_request request = {
        .span = NCREF_SPAN_WHOLE, .length = MOST_DOCUMENT_BYTES, .flags = NCREF_MAY_BE_ABSENT};
    struct ncref_key_batch batch = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = ncref_key_batch_add(&batch, folder, keys[i], &request, err);
    struct ncref_error unread;
    bool are_all_read = status != NC_NOERR || ncref_io_run(ncref_settings_current(), batch.requests,
                                                           count, &unread) == NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = visit_reply(&batch.requests[i], keys[i], visit, context, err);
    ncref_key_batch_reset(&batch);
    if (status != NC_NOERR || are_all_read)
        return status;
    *err = unread;
    return err->code;
}

int ncref_keys_read_json(const struct ncref_keys *list, ncref_document_visitor *visit,
                         void *context, struct ncref_error *err)
{
    for (size_t first = 0; first < list->count; first += DOCUMENTS_AT_ONCE)
        NCREF_TRY(read_run(list->folder, list->keys + first,
                           ncref_min(list->count - first, DOCUMENTS_AT_ONCE), visit, context, err));
    return NC_NOERR;
}

void ncref_contents_add(struct ncref_contents *contents, const char *name)
{
    if (strcmp(name, NCREF_COPY_MARKER) == 0)
        contents->has_marker = true;
    else if (ncref_key_makes_node(name))
        contents->is_zarr = true;
    else if (ncref_name_is_temporary(name))
        contents->has_drafts = true;
    else if (strcmp(name, NCREF_STAGING_NAME) != 0)
        contents->has_other = true;
}
