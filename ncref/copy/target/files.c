#include "copy/target/files.h"

#include "base/checked.h"
#include "copy/target/keys.h"
#include "io/io.h"
#include "io/list.h"
#include "io/location.h"
#include "io/write.h"
#include "refs/batch.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TEXT_BYTES (64 * NCREF_KIB)
#define MOST_DOCUMENT_BYTES NCREF_GIB
#define DOCUMENTS_AT_ONCE 64
#define KEYS_AT_ONCE 16384
#define MOST_ROUNDS 8

int ncref_target_put(const char *folder, const char *key, const char *text, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    int status = ncref_io_put(location, text, strlen(text), NCREF_WRITE_DURABLE, err);
    free(location);
    return status;
}

int ncref_target_get(const char *folder, const char *key, struct ncref_block *text,
                     struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(ncref_location_join(folder, key, &location, err));
    struct ncref_request request = {
        .location = location, .span = NCREF_SPAN_WHOLE, .length = MOST_TEXT_BYTES};
    int status = ncref_io_run(&request, 1, err);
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

static int delete_run(const struct ncref_keys *list, size_t first, size_t end,
                      struct ncref_error *err)
{
    return first == end ? NC_NOERR
                        : ncref_io_delete(list->folder, (const char *const *)list->keys + first,
                                          end - first, err);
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
    if (status == NC_NOERR)
        status = delete_run(list, 0, list->count, err);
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
    bool are_all_read =
        status != NC_NOERR || ncref_io_run(batch.requests, count, &unread) == NC_NOERR;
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

struct clearing {
    struct ncref_keys doomed;
    const char *spared;
    bool has_found;
};

/* Attributes alone open nothing, and go with the chunks. */
static int visit_metadata(void *context, const struct ncref_folder_entry *entry,
                          struct ncref_error *err)
{
    bool opens =
        ncref_key_makes_node(entry->name) || strcmp(ncref_key_leaf(entry->name), ".zmetadata") == 0;
    return opens ? ncref_keys_add(&((struct clearing *)context)->doomed, entry->name, err)
                 : NC_NOERR;
}

static int by_depth(const void *a, const void *b)
{
    return (int)ncref_key_depth(*(char *const *)a) - (int)ncref_key_depth(*(char *const *)b);
}

static int delete_by_depth(const struct ncref_keys *doomed, struct ncref_error *err)
{
    if (doomed->count > 0)
        qsort(doomed->keys, doomed->count, sizeof *doomed->keys, by_depth);
    for (size_t first = 0, end = 0; first < doomed->count; first = end) {
        while (end < doomed->count && by_depth(&doomed->keys[first], &doomed->keys[end]) == 0)
            end++;
        NCREF_TRY(delete_run(doomed, first, end, err));
    }
    return NC_NOERR;
}

static int visit_rest(void *context, const struct ncref_folder_entry *entry,
                      struct ncref_error *err)
{
    struct clearing *clearing = context;
    if (strcmp(entry->name, clearing->spared) == 0)
        return NC_NOERR;
    clearing->has_found = true;
    NCREF_TRY(ncref_keys_add(&clearing->doomed, entry->name, err));
    return clearing->doomed.count < KEYS_AT_ONCE
               ? NC_NOERR
               : ncref_keys_delete(&clearing->doomed, NC_NOERR, err);
}

/* A listing need not be exact while its entries vanish, so it is repeated until it is empty. */
static int delete_rest(struct clearing *clearing, struct ncref_error *err)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        clearing->has_found = false;
        int status =
            ncref_io_list(clearing->doomed.folder, NCREF_DESCENDANTS, visit_rest, clearing, err);
        NCREF_TRY(ncref_keys_delete(&clearing->doomed, status, err));
        if (!clearing->has_found)
            return NC_NOERR;
    }
    return NCREF_FAIL(err, NC_EIO, "%s does not become empty; is something else writing to it?",
                      ncref_location_shown(clearing->doomed.folder).text);
}

int ncref_target_clear(const char *folder, const char *spared, struct ncref_error *err)
{
    struct clearing clearing = {.doomed.folder = folder, .spared = spared};
    int status = ncref_io_list(folder, NCREF_DESCENDANTS, visit_metadata, &clearing, err);
    if (status == NC_NOERR)
        status = delete_by_depth(&clearing.doomed, err);
    ncref_keys_forget(&clearing.doomed);
    return status == NC_NOERR ? delete_rest(&clearing, err) : status;
}
