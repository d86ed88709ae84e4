/* Deleting objects: a thousand in one request on S3, and one by one where that does not work. */
#include "base/checked.h"
#include "io/cloud/bucket.h"
#include "io/cloud/services.h"
#include "io/cloud/upload.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdlib.h>
#include <string.h>

#define BATCH_KEYS 1000

static void append_batch(const char *prefix, const char *const *keys, size_t count,
                         struct ncref_buf *out)
{
    ncref_buf_puts(out, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < count; i++) {
        ncref_buf_puts(out, "<Object><Key>");
        ncref_xml_escape(prefix, out);
        ncref_xml_escape(keys[i], out);
        ncref_buf_puts(out, "</Key></Object>");
    }
    ncref_buf_puts(out, "</Delete>");
}

/* False if any key may be left. The requests for single keys then find out why. */
static bool delete_together(const struct ncref_settings *settings, const char *folder,
                            const char *const *keys, size_t count)
{
    struct ncref_buf bucket = {0};
    struct ncref_buf prefix = {0};
    struct ncref_buf body = {0};
    ncref_bucket_split(folder, &bucket, &prefix);
    if (!prefix.failed)
        append_batch(prefix.data, keys, count, &body);
    struct ncref_upload upload = {.exchange = {.location = bucket.data,
                                               .action = "delete",
                                               .method = "POST",
                                               .query = "delete=",
                                               .body = body.data,
                                               .body_size = body.size,
                                               .root = "/DeleteResult"}};
    struct ncref_error ignored;
    char code[256];
    bool is_done =
        !bucket.failed && !prefix.failed && !body.failed &&
        ncref_upload_seal(&upload, NCREF_INTEGRITY_MD5, &ignored) == NC_NOERR &&
        ncref_cloud_run(settings, &upload.exchange, &ignored) == NC_NOERR &&
        !ncref_xml_find(&upload.exchange.answer, "/DeleteResult/Error/Code", code, sizeof code);
    ncref_exchange_reset(&upload.exchange);
    ncref_buf_reset(&bucket);
    ncref_buf_reset(&prefix);
    ncref_buf_reset(&body);
    return is_done;
}

static int delete_singly(const struct ncref_settings *settings, char *const *locations,
                         size_t count, struct ncref_error *err)
{
    struct ncref_exchange *exchanges = calloc(count, sizeof *exchanges);
    if (!exchanges)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        exchanges[i] = (struct ncref_exchange){
            .location = locations[i], .action = "delete", .method = "DELETE"};
    ncref_cloud_run_all(settings, exchanges, count);

    int status = NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR && exchanges[i].error.code != NC_NOERR &&
            strcmp(exchanges[i].reply.code, "NoSuchKey") != 0) {
            *err = exchanges[i].error;
            status = err->code;
        }
        ncref_exchange_reset(&exchanges[i]);
    }
    free(exchanges);
    return status;
}

static int delete_batch(const struct ncref_settings *settings, const char *folder,
                        const char *const *keys, size_t count, struct ncref_error *err)
{
    char *locations[BATCH_KEYS] = {0};
    int status = NC_NOERR;
    for (size_t i = 0; i < count && status == NC_NOERR; i++)
        status = ncref_location_join(folder, keys[i], &locations[i], err);
    bool may_batch = count > 1 && ncref_url_split(folder).scheme == NCREF_SCHEME_S3;
    if (status == NC_NOERR && !(may_batch && delete_together(settings, folder, keys, count)))
        status = delete_singly(settings, locations, count, err);
    for (size_t i = 0; i < count; i++)
        free(locations[i]);
    return status;
}

int ncref_bucket_delete(const struct ncref_settings *settings, const char *folder,
                        const char *const *keys, size_t count, struct ncref_error *err)
{
    for (size_t first = 0; first < count; first += BATCH_KEYS)
        NCREF_TRY(delete_batch(settings, folder, keys + first, ncref_min(count - first, BATCH_KEYS),
                               err));
    return NC_NOERR;
}
