#include "io/cloud/abandoned.h"

#include "base/checked.h"
#include "io/cloud/bucket.h"
#include "io/cloud/services.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdlib.h>
#include <string.h>

#define ROOT "/ListMultipartUploadsResult"

struct search {
    const struct ncref_settings *settings;
    const char *folder;
    ncref_key_filter *is_own;
    const void *context;
    struct ncref_buf bucket, prefix;
    struct ncref_exchange *aborts; /* which own their location and query */
    size_t count, capacity;
    bool has_failed; /* for lack of memory */

    struct ncref_buf key, id;           /* of the upload at hand */
    struct ncref_buf next_key, next_id; /* where the next page starts */
    bool is_truncated;
};

static void add_parameter(const char *name, const struct ncref_buf *value, struct ncref_buf *query)
{
    if (value->size == 0)
        return;
    ncref_buf_printf(query, "%s%s=", query->size > 0 ? "&" : "", name);
    ncref_url_escape(ncref_slice_of(value->data), NCREF_ESCAPE_VALUE, query);
}

/* Without an id, the DELETE would be about the object. */
static void add_abort(struct search *search)
{
    const struct ncref_buf *prefix = &search->prefix;
    if (search->id.size == 0 || search->key.size <= prefix->size ||
        memcmp(search->key.data, prefix->data, prefix->size) != 0)
        return;
    const char *key = search->key.data + prefix->size;
    char *location = NULL;
    struct ncref_error ignored;
    if (!search->is_own(search->context, key) ||
        ncref_location_join(search->folder, key, &location, &ignored) != NC_NOERR)
        return;
    struct ncref_buf query = {0};
    add_parameter("uploadId", &search->id, &query);
    if (query.failed || !NCREF_RESERVE(search->aborts, search->capacity, search->count + 1)) {
        search->has_failed = true;
        ncref_buf_reset(&query);
        free(location);
        return;
    }
    search->aborts[search->count++] = (struct ncref_exchange){
        .location = location, .action = "abort an upload", .method = "DELETE", .query = query.data};
}

static void keep(struct search *search, struct ncref_buf *field, const char *text)
{
    ncref_buf_truncate(field, 0);
    ncref_buf_puts(field, text);
    search->has_failed |= field->failed;
}

static void on_element(void *context, const char *path, const char *text)
{
    struct search *search = context;
    if (strcmp(path, ROOT "/Upload/Key") == 0) {
        keep(search, &search->key, text);
    } else if (strcmp(path, ROOT "/Upload/UploadId") == 0) {
        keep(search, &search->id, text);
    } else if (strcmp(path, ROOT "/NextKeyMarker") == 0) {
        keep(search, &search->next_key, text);
    } else if (strcmp(path, ROOT "/NextUploadIdMarker") == 0) {
        keep(search, &search->next_id, text);
    } else if (strcmp(path, ROOT "/Upload") == 0) {
        add_abort(search);
        ncref_buf_truncate(&search->id, 0);
    } else if (strcmp(path, ROOT "/IsTruncated") == 0) {
        search->is_truncated = strcmp(text, "true") == 0;
    }
}

static int read_page(struct search *search, const struct ncref_buf *query, struct ncref_error *err)
{
    struct ncref_exchange exchange = {.location = search->bucket.data,
                                      .action = "list unfinished uploads",
                                      .query = query->data,
                                      .root = ROOT};
    search->is_truncated = false;
    int status = ncref_cloud_run(search->settings, &exchange, err);
    if (status == NC_NOERR && !ncref_xml_walk(&exchange.answer, on_element, search))
        status = NCREF_FAIL(err, NCREF_EFETCH, "%s: the list of uploads is not well-formed XML",
                            ncref_location_shown(search->bucket.data).text);
    ncref_exchange_reset(&exchange);
    return status == NC_NOERR && search->has_failed ? NCREF_FAIL_MEMORY(err) : status;
}

static int find_uploads(struct search *search, const struct ncref_buf *prefix,
                        struct ncref_error *err)
{
    struct ncref_buf earlier = {0};
    int status = NC_NOERR;
    ncref_buf_truncate(&search->next_key, 0);
    ncref_buf_truncate(&search->next_id, 0);
    do {
        struct ncref_buf query = {0};
        add_parameter("key-marker", &search->next_key, &query);
        add_parameter("prefix", prefix, &query);
        add_parameter("upload-id-marker", &search->next_id, &query);
        ncref_buf_puts(&query, query.size > 0 ? "&uploads=" : "uploads=");
        if (query.failed)
            status = NCREF_FAIL_MEMORY(err);
        else if (earlier.data && strcmp(earlier.data, query.data) == 0)
            status = NCREF_FAIL(err, NCREF_EFETCH, "%s: the list of uploads does not end",
                                ncref_location_shown(search->bucket.data).text);
        else
            status = read_page(search, &query, err);
        ncref_buf_reset(&earlier);
        earlier = query;
    } while (status == NC_NOERR && search->is_truncated);
    ncref_buf_reset(&earlier);
    return status;
}

static int abort_all(struct search *search, struct ncref_error *err)
{
    if (search->bucket.failed || search->prefix.failed)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(find_uploads(search, &search->prefix, err));
    /* MinIO takes a prefix for a whole key, and lists all uploads only if it gets none. */
    struct ncref_error ignored;
    if (search->count == 0 && search->prefix.size > 0 &&
        ncref_url_split(search->folder).scheme == NCREF_SCHEME_S3)
        (void)find_uploads(search, &(struct ncref_buf){0}, &ignored);
    if (search->count > 0)
        ncref_cloud_run_all(search->settings, search->aborts, search->count);
    for (size_t i = 0; i < search->count; i++) {
        if (search->aborts[i].error.code != NC_NOERR && search->aborts[i].reply.status != 404) {
            *err = search->aborts[i].error;
            return err->code;
        }
    }
    return NC_NOERR;
}

int ncref_bucket_abort_uploads(const struct ncref_settings *settings, const char *folder,
                               ncref_key_filter *is_own, const void *context,
                               struct ncref_error *err)
{
    struct search search = {
        .settings = settings, .folder = folder, .is_own = is_own, .context = context};
    ncref_bucket_split(folder, &search.bucket, &search.prefix);
    int status = abort_all(&search, err);
    for (size_t i = 0; i < search.count; i++) {
        free((char *)search.aborts[i].location);
        free((char *)search.aborts[i].query);
        ncref_exchange_reset(&search.aborts[i]);
    }
    free(search.aborts);
    struct ncref_buf *texts[] = {&search.bucket, &search.prefix,   &search.key,
                                 &search.id,     &search.next_key, &search.next_id};
    for (size_t i = 0; i < NCREF_COUNT_OF(texts); i++)
        ncref_buf_reset(texts[i]);
    return status;
}
