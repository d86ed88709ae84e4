#include "io/cloud/multipart.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "base/log.h"
#include "io/cloud/services.h"
#include "io/countdown.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_PART_BYTES (8 * NCREF_MIB)
#define MOST_PART_BYTES (4 * NCREF_GIB)
#define MAX_PARTS 10000
#define PLANNED_PARTS 8000
#define PARTS_BEFORE_DOUBLING 1000
#define DEFAULT_MEMORY_BYTES (64 * NCREF_MIB)

struct ncref_upload_part {
    struct ncref_upload_part *next;
    struct ncref_upload upload;
    struct ncref_block bytes;
    unsigned number;
    char *query;
    atomic_size_t pending; /* 1 while it is in flight */
};

void ncref_multipart_init(const struct ncref_settings *settings, struct ncref_multipart *multipart,
                          const char *location, const struct ncref_writer_options *options)
{
    uint64_t planned = ncref_ceil_div(options->expected_bytes, PLANNED_PARTS);
    *multipart = (struct ncref_multipart){
        .location = location,
        .settings = settings,
        .options = *options,
        .part_bytes = ncref_min(ncref_max(planned, LEAST_PART_BYTES), MOST_PART_BYTES)};
    if (options->memory_bytes == 0)
        multipart->options.memory_bytes = DEFAULT_MEMORY_BYTES;
}

static int fail(const struct ncref_multipart *multipart, const char *cause, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EFETCH, "%s: cannot write: %s",
                      ncref_location_shown(multipart->location).text, cause);
}

static void abort_upload(struct ncref_multipart *multipart)
{
    struct ncref_error err;
    struct ncref_exchange exchange = {.location = multipart->location,
                                      .action = "abort the upload",
                                      .method = "DELETE",
                                      .query = multipart->id_query.data};
    if (multipart->id_query.size > 0 && !multipart->id_query.failed &&
        ncref_cloud_run(multipart->settings, &exchange, &err) != NC_NOERR &&
        exchange.reply.status != 404)
        ncref_log(NCREF_LOG_ERROR, "%s; its parts take space until it is aborted", err.text);
    ncref_exchange_reset(&exchange);
    ncref_buf_reset(&multipart->id_query);
}

static int take_upload_id(struct ncref_multipart *multipart, const struct ncref_buf *answer,
                          struct ncref_error *err)
{
    char id[2048];
    if (!ncref_xml_find(answer, "/InitiateMultipartUploadResult/UploadId", id, sizeof id))
        return fail(multipart, "the server gave the upload no id", err);
    ncref_buf_puts(&multipart->id_query, "uploadId=");
    ncref_url_escape(ncref_slice_of(id), NCREF_ESCAPE_VALUE, &multipart->id_query);
    return multipart->id_query.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

static int begin_upload(struct ncref_multipart *multipart, struct ncref_error *err)
{
    multipart->integrity = ncref_integrity_for(multipart->location, true);
    bool offers_crc = multipart->integrity == NCREF_INTEGRITY_S3_CRC;
    struct ncref_exchange exchange = {.location = multipart->location,
                                      .action = "begin the upload",
                                      .method = "POST",
                                      .query = "uploads=",
                                      .body = "",
                                      .header_name = offers_crc ? "x-amz-checksum-algorithm" : NULL,
                                      .header_value = "CRC32C",
                                      .root = "/InitiateMultipartUploadResult"};
    int status = ncref_cloud_run(multipart->settings, &exchange, err);
    if (status == NC_NOERR)
        status = take_upload_id(multipart, &exchange.answer, err);
    bool must_repeat = offers_crc && ncref_crc_was_declined(&exchange);
    ncref_exchange_reset(&exchange);
    if (must_repeat) {
        abort_upload(multipart);
        return begin_upload(multipart, err);
    }
    ncref_buf_puts(&multipart->manifest, "<CompleteMultipartUpload>");
    return status;
}

static void free_part(struct ncref_upload_part *part)
{
    ncref_exchange_reset(&part->upload.exchange);
    ncref_block_reset(&part->bytes);
    free(part->query);
    free(part);
}

static int add_to_manifest(struct ncref_multipart *multipart, const struct ncref_upload_part *part,
                           struct ncref_error *err)
{
    const struct ncref_exchange *exchange = &part->upload.exchange;
    if (exchange->error.code != NC_NOERR) {
        *err = exchange->error;
        return err->code;
    }
    if (exchange->reply.identity.etag[0] == '\0')
        return fail(multipart, "the server gave a part no ETag", err);
    struct ncref_buf *out = &multipart->manifest;
    ncref_buf_printf(out, "<Part><PartNumber>%u</PartNumber><ETag>", part->number);
    ncref_xml_escape(exchange->reply.identity.etag, out);
    ncref_buf_puts(out, "</ETag>");
    if (multipart->integrity == NCREF_INTEGRITY_S3_CRC)
        ncref_buf_printf(out, "<ChecksumCRC32C>%s</ChecksumCRC32C>", part->upload.checksum);
    ncref_buf_puts(out, "</Part>");
    return NC_NOERR;
}

/* Retires the parts that have ended, and waits for others while they hold more than `most_bytes`.
 */
static int retire_parts(struct ncref_multipart *multipart, size_t most_bytes,
                        struct ncref_error *err)
{
    while (multipart->oldest) {
        struct ncref_upload_part *part = multipart->oldest;
        if (part->pending > 0 && multipart->sent_bytes <= most_bytes)
            break;
        ncref_countdown_wait(&part->pending);
        multipart->oldest = part->next;
        multipart->sent_bytes -= part->bytes.size;
        int status = add_to_manifest(multipart, part, err);
        free_part(part);
        NCREF_TRY(status);
    }
    return NC_NOERR;
}

static void on_part(struct ncref_exchange *exchange)
{
    ncref_count_down(exchange->context);
}

static int send_part(struct ncref_multipart *multipart, struct ncref_error *err)
{
    if (multipart->part_count == MAX_PARTS)
        return fail(multipart, "the object is too large for a bucket", err);
    struct ncref_upload_part *part = calloc(1, sizeof *part);
    if (!part)
        return NCREF_FAIL_MEMORY(err);
    part->number = ++multipart->part_count;
    part->query = ncref_format("partNumber=%u&%s", part->number, multipart->id_query.data);
    part->bytes = multipart->filling;
    part->pending = 1;
    multipart->filling = (struct ncref_block){0};
    part->upload.exchange = (struct ncref_exchange){.location = multipart->location,
                                                    .action = "upload a part",
                                                    .method = "PUT",
                                                    .query = part->query,
                                                    .body = part->bytes.data,
                                                    .body_size = part->bytes.size,
                                                    .done = on_part,
                                                    .context = &part->pending};
    int status = part->query ? ncref_upload_seal(&part->upload, multipart->integrity, err)
                             : NCREF_FAIL_MEMORY(err);
    if (status != NC_NOERR) {
        free_part(part);
        return status;
    }
    multipart->sent_bytes += part->bytes.size;
    multipart->total_bytes += part->bytes.size;
    *(multipart->oldest ? &multipart->newest->next : &multipart->oldest) = part;
    multipart->newest = part;
    ncref_cloud_submit(multipart->settings, &part->upload.exchange);
    return NC_NOERR;
}

static int start_next_part(struct ncref_multipart *multipart, struct ncref_error *err)
{
    if (multipart->part_count == 0)
        NCREF_TRY(begin_upload(multipart, err));
    NCREF_TRY(send_part(multipart, err));
    /* Some servers want parts of one size, so they grow only once the estimate has proved wrong. */
    if (multipart->total_bytes > multipart->options.expected_bytes &&
        multipart->part_count % PARTS_BEFORE_DOUBLING == 0)
        multipart->part_bytes = ncref_min(2 * multipart->part_bytes, MOST_PART_BYTES);
    size_t allowed = ncref_max(multipart->options.memory_bytes, 2 * multipart->part_bytes);
    NCREF_TRY(retire_parts(multipart, allowed - multipart->part_bytes, err));
    NCREF_TRY(ncref_block_resize(&multipart->filling, multipart->part_bytes, err));
    multipart->filling.size = 0;
    return NC_NOERR;
}

int ncref_multipart_append(struct ncref_multipart *multipart, const void *bytes, size_t size,
                           struct ncref_error *err)
{
    struct ncref_block *filling = &multipart->filling;
    for (size_t done = 0; done < size;) {
        if (filling->size == multipart->part_bytes)
            NCREF_TRY(start_next_part(multipart, err));
        size_t start = filling->size;
        size_t count = ncref_min(size - done, multipart->part_bytes - start);
        NCREF_TRY(ncref_block_resize(filling, start + count, err));
        memcpy(filling->data + start, (const char *)bytes + done, count);
        done += count;
    }
    return NC_NOERR;
}

/* If the reply to a completion was lost, the next attempt finds the upload gone. */
static bool was_completed_earlier(const struct ncref_multipart *multipart,
                                  const struct ncref_exchange *exchange)
{
    if (strcmp(exchange->reply.code, "NoSuchUpload") != 0)
        return false;
    size_t size = multipart->last_bytes.size;
    struct ncref_error ignored;
    struct ncref_request request = {
        .location = multipart->location, .span = NCREF_SPAN_SUFFIX, .length = size};
    bool is_there = ncref_io_run(multipart->settings, &request, 1, &ignored) == NC_NOERR &&
                    request.identity.size == multipart->total_bytes &&
                    ncref_crc32c(0, request.body.data, size) == multipart->last_bytes.crc;
    ncref_block_reset(&request.body);
    return is_there;
}

static int complete_upload(struct ncref_multipart *multipart, struct ncref_error *err)
{
    ncref_buf_puts(&multipart->manifest, "</CompleteMultipartUpload>");
    if (multipart->manifest.failed)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_exchange exchange = {.location = multipart->location,
                                      .action = "complete the upload",
                                      .method = "POST",
                                      .query = multipart->id_query.data,
                                      .body = multipart->manifest.data,
                                      .body_size = multipart->manifest.size,
                                      .root = "/CompleteMultipartUploadResult"};
    int status = ncref_cloud_run(multipart->settings, &exchange, err);
    if (status != NC_NOERR && was_completed_earlier(multipart, &exchange))
        status = NC_NOERR;
    ncref_exchange_reset(&exchange);
    if (status == NC_NOERR)
        ncref_buf_reset(&multipart->id_query);
    return status;
}

int ncref_multipart_commit(struct ncref_multipart *multipart, struct ncref_error *err)
{
    const struct ncref_block *last = &multipart->filling;
    if (multipart->part_count == 0)
        return ncref_io_put(multipart->settings, multipart->location, last->data, last->size, 0,
                            err);
    size_t size = ncref_min(last->size, NCREF_MIB);
    multipart->last_bytes.size = size;
    multipart->last_bytes.crc = ncref_crc32c(0, last->data + last->size - size, size);
    NCREF_TRY(send_part(multipart, err));
    NCREF_TRY(retire_parts(multipart, 0, err));
    return complete_upload(multipart, err);
}

void ncref_multipart_reset(struct ncref_multipart *multipart)
{
    struct ncref_error ignored;
    while (multipart->oldest)
        (void)retire_parts(multipart, 0, &ignored);
    abort_upload(multipart);
    ncref_block_reset(&multipart->filling);
    ncref_buf_reset(&multipart->manifest);
}
