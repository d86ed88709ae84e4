/* Deleting objects and unfinished uploads. On S3 a thousand objects go in one request, and where
 * that does not work they go one by one. */
#include "base/checked.h"
#include "io/cloud/bucket.h"
#include "io/countdown.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_KEYS 1000

/* DELETE requests for keys in a folder, to be sent together. Each owns its location and query. */
struct deletions {
    const char *folder;
    struct ncref_exchange *exchanges;
    size_t count;
    size_t capacity;
    ncref_key_filter *is_own; /* chooses among uploads */
    const void *context;
};

/* `upload_id` is null for the object itself. */
static int add(struct deletions *list, const char *key, const char *upload_id,
               struct ncref_error *err)
{
    if (!NCREF_RESERVE(list->exchanges, list->capacity, list->count + 1))
        return NCREF_FAIL_MEMORY(err);
    char *location;
    NCREF_TRY(ncref_location_join(list->folder, key, &location, err));
    struct ncref_buf query = {0};
    ncref_query_add(&query, "uploadId", upload_id);
    if (query.failed) {
        ncref_buf_reset(&query);
        free(location);
        return NCREF_FAIL_MEMORY(err);
    }
    list->exchanges[list->count++] =
        (struct ncref_exchange){.call.location = location,
                                .call.action = upload_id ? "abort an upload" : "delete",
                                .call.method = "DELETE",
                                .call.query = query.data};
    return NC_NOERR;
}

/* What is gone already is no error. */
static int send_all(const struct ncref_settings *settings, struct deletions *list,
                    struct ncref_error *err)
{
    atomic_size_t remaining = list->count;
    for (size_t i = 0; i < list->count; i++)
        ncref_cloud_start(settings, &list->exchanges[i], &remaining);
    ncref_countdown_wait(&remaining);
    for (size_t i = 0; i < list->count; i++) {
        const struct ncref_exchange *exchange = &list->exchanges[i];
        bool was_gone = exchange->call.query ? exchange->reply.status == 404
                                             : ncref_reply_has_code(&exchange->reply, "NoSuchKey");
        if (exchange->error.code != NC_NOERR && !was_gone)
            return ncref_error_copy(err, &exchange->error);
    }
    return NC_NOERR;
}

static void reset(struct deletions *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->exchanges[i].call.location);
        free((char *)list->exchanges[i].call.query);
    }
    free(list->exchanges);
}

/* False if any key may be left. The requests for single keys then find out why. */
static bool delete_together(const struct ncref_settings *settings, const char *folder,
                            const char *const *keys, size_t count)
{
    struct ncref_buf bucket = {0};
    struct ncref_buf prefix = {0};
    struct ncref_buf body = {0};
    ncref_bucket_split(folder, &bucket, &prefix);
    ncref_buf_puts(&body, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < count && !prefix.failed; i++) {
        ncref_buf_puts(&body, "<Object><Key>");
        ncref_xml_escape(prefix.data, &body);
        ncref_xml_escape(keys[i], &body);
        ncref_buf_puts(&body, "</Key></Object>");
    }
    ncref_buf_puts(&body, "</Delete>");
    struct ncref_exchange exchange = {.call.location = bucket.data,
                                      .call.action = "delete",
                                      .call.method = "POST",
                                      .call.query = "delete=",
                                      .call.body = body.data,
                                      .call.body_size = body.size,
                                      .root = "/DeleteResult"};
    struct ncref_error ignored;
    char code[256];
    bool is_done = !bucket.failed && !prefix.failed && !body.failed &&
                   ncref_checksum_add(&exchange, NCREF_CHECKSUM_MD5, &ignored) == NC_NOERR &&
                   ncref_cloud_run(settings, &exchange, &ignored) == NC_NOERR &&
                   !ncref_xml_find(&exchange.answer, "/DeleteResult/Error/Code", code, sizeof code);
    ncref_buf_reset(&exchange.answer);
    ncref_buf_reset(&bucket);
    ncref_buf_reset(&prefix);
    ncref_buf_reset(&body);
    return is_done;
}

int ncref_bucket_delete(const struct ncref_settings *settings, const char *folder,
                        const char *const *keys, size_t count, struct ncref_error *err)
{
    int status = NC_NOERR;
    for (size_t first = 0; first < count && status == NC_NOERR; first += BATCH_KEYS) {
        struct deletions list = {.folder = folder};
        for (size_t i = first; i < ncref_min(count, first + BATCH_KEYS) && status == NC_NOERR; i++)
            status = add(&list, keys[i], NULL, err);
        bool may_batch = list.count > 1 && ncref_url_split(folder).scheme == NCREF_SCHEME_S3;
        if (status == NC_NOERR &&
            !(may_batch && delete_together(settings, folder, keys + first, list.count)))
            status = send_all(settings, &list, err);
        reset(&list);
    }
    return status;
}

static int add_upload(void *context, const struct ncref_folder_entry *upload,
                      struct ncref_error *err)
{
    struct deletions *list = context;
    /* Without an id, the DELETE would be about the object. */
    if (upload->etag[0] == '\0' || !list->is_own(list->context, upload->name))
        return NC_NOERR;
    int status = add(list, upload->name, upload->etag, err);
    return status == NCREF_EBROKEN ? NC_NOERR : status; /* a key with ".." is not ncref's */
}

int ncref_bucket_abort_uploads(const struct ncref_settings *settings, const char *folder,
                               ncref_key_filter *is_own, const void *context,
                               struct ncref_error *err)
{
    struct deletions list = {.folder = folder, .is_own = is_own, .context = context};
    int status = ncref_bucket_list_uploads(settings, folder, false, add_upload, &list, err);
    /* MinIO takes a prefix for a whole key, and lists all uploads only if it gets none. */
    struct ncref_url url = ncref_url_split(folder);
    struct ncref_error ignored;
    if (status == NC_NOERR && list.count == 0 && url.scheme == NCREF_SCHEME_S3 &&
        strspn(url.path.start, "/") < url.path.size)
        (void)ncref_bucket_list_uploads(settings, folder, true, add_upload, &list, &ignored);
    if (status == NC_NOERR)
        status = send_all(settings, &list, err);
    reset(&list);
    return status;
}
