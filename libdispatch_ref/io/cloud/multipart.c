/* An object that goes up in parts as it is written. */
#include "base/checked.h"
#include "base/crc32c.h"
#include "base/log.h"
#include "io/cloud/bucket.h"
#include "io/countdown.h"
#include "io/location.h"
#include "io/xml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_PART_BYTES (8 * NCREF_MIB)
#define MOST_PART_BYTES (4 * NCREF_GIB)
#define MAX_PARTS 10000
#define PLANNED_PARTS 8000
#define PARTS_BEFORE_DOUBLING 1000
#define DEFAULT_MEMORY_BYTES (64 * NCREF_MIB)

struct part {
    struct ncref_link link;
    struct ncref_exchange exchange;
    struct ncref_block bytes;
    unsigned number;
    atomic_size_t pending; /* 1 while it is in flight */
    char query[];
};

struct ncref_multipart {
    const char *location;
    const struct ncref_settings *settings;
    struct ncref_writer_options options;
    enum ncref_checksum checksum;
    struct ncref_buf id_query; /* "uploadId=...", while there is an upload to complete or abort */
    struct ncref_block filling;
    size_t part_bytes;
    unsigned part_count;
    uint64_t total_bytes;      /* in the parts that were sent */
    struct ncref_link parts;   /* that are not yet in the manifest, */
    size_t sent_bytes;         /* and their memory */
    struct ncref_buf manifest; /* the body that completes the upload */
};

struct ncref_multipart *ncref_multipart_new(const struct ncref_settings *settings,
                                            const char *location,
                                            const struct ncref_writer_options *options)
{
    struct ncref_multipart *upload = malloc(sizeof *upload);
    if (!upload)
        return NULL;
    uint64_t planned = ncref_ceil_div(options->expected_bytes, PLANNED_PARTS);
    *upload = (struct ncref_multipart){
        .location = location,
        .settings = settings,
        .options = *options,
        .part_bytes = ncref_min(ncref_max(planned, LEAST_PART_BYTES), MOST_PART_BYTES)};
    ncref_list_init(&upload->parts);
    if (options->memory_bytes == 0)
        upload->options.memory_bytes = DEFAULT_MEMORY_BYTES;
    return upload;
}

static int fail(const struct ncref_multipart *upload, const char *cause, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EFETCH, "%s: cannot write: %s",
                      ncref_location_shown(upload->location).text, cause);
}

static void abort_upload(struct ncref_multipart *upload)
{
    struct ncref_error err;
    struct ncref_exchange exchange = {.call.location = upload->location,
                                      .call.action = "abort the upload",
                                      .call.method = "DELETE",
                                      .call.query = upload->id_query.data};
    if (upload->id_query.size > 0 && !upload->id_query.failed &&
        ncref_cloud_run(upload->settings, &exchange, &err) != NC_NOERR &&
        exchange.reply.status != 404)
        ncref_log(NCREF_LOG_ERROR, "%s; its parts take space until it is aborted", err.text);
    ncref_buf_reset(&upload->id_query);
}

static int begin_upload(struct ncref_multipart *upload, struct ncref_error *err)
{
    upload->checksum = ncref_checksum_for(upload->location, true);
    bool offers_crc = upload->checksum == NCREF_CHECKSUM_S3_CRC;
    struct ncref_exchange exchange = {.call.location = upload->location,
                                      .call.action = "begin the upload",
                                      .call.method = "POST",
                                      .call.query = "uploads=",
                                      .call.body = "",
                                      .header_name = offers_crc ? "x-amz-checksum-algorithm" : NULL,
                                      .header_value = "CRC32C",
                                      .root = "/InitiateMultipartUploadResult"};
    int status = ncref_cloud_run(upload->settings, &exchange, err);
    char id[2048];
    if (status == NC_NOERR &&
        !ncref_xml_find(&exchange.answer, "/InitiateMultipartUploadResult/UploadId", id, sizeof id))
        status = fail(upload, "the server gave the upload no id", err);
    ncref_query_add(&upload->id_query, "uploadId", status == NC_NOERR ? id : NULL);
    bool must_repeat = ncref_crc_was_declined(&exchange);
    ncref_buf_reset(&exchange.answer);
    if (must_repeat) {
        abort_upload(upload);
        return begin_upload(upload, err);
    }
    ncref_buf_puts(&upload->manifest, "<CompleteMultipartUpload>");
    return upload->id_query.failed ? NCREF_FAIL_MEMORY(err) : status;
}

static int add_to_manifest(struct ncref_multipart *upload, const struct part *part,
                           struct ncref_error *err)
{
    const struct ncref_exchange *exchange = &part->exchange;
    if (exchange->error.code != NC_NOERR)
        return ncref_error_copy(err, &exchange->error);
    if (exchange->reply.identity.etag[0] == '\0')
        return fail(upload, "the server gave a part no ETag", err);
    struct ncref_buf *out = &upload->manifest;
    ncref_buf_printf(out, "<Part><PartNumber>%u</PartNumber><ETag>", part->number);
    ncref_xml_escape(exchange->reply.identity.etag, out);
    ncref_buf_puts(out, "</ETag>");
    if (upload->checksum == NCREF_CHECKSUM_S3_CRC)
        ncref_buf_printf(out, "<ChecksumCRC32C>%s</ChecksumCRC32C>", exchange->checksum);
    ncref_buf_puts(out, "</Part>");
    return NC_NOERR;
}

/* Takes in the parts that have ended, and waits for others while they hold over `most_bytes`. */
static int collect_parts(struct ncref_multipart *upload, size_t most_bytes, struct ncref_error *err)
{
    int status = NC_NOERR;
    NCREF_LIST_EACH (link, &upload->parts) {
        struct part *part = NCREF_CONTAINER_OF(link, struct part, link);
        if (part->pending > 0 && upload->sent_bytes <= most_bytes)
            break;
        ncref_countdown_wait(&part->pending);
        ncref_list_remove(link);
        upload->sent_bytes -= part->bytes.size;
        if (status == NC_NOERR)
            status = add_to_manifest(upload, part, err);
        ncref_block_reset(&part->bytes);
        free(part);
    }
    return status;
}

static int send_part(struct ncref_multipart *upload, struct ncref_error *err)
{
    if (upload->part_count == MAX_PARTS)
        return fail(upload, "the object is too large for a bucket", err);
    size_t query_size = sizeof "partNumber=10000&" + upload->id_query.size;
    struct part *part = calloc(1, sizeof *part + query_size);
    if (!part)
        return NCREF_FAIL_MEMORY(err);
    part->number = ++upload->part_count;
    (void)snprintf(part->query, query_size, "partNumber=%u&%s", part->number,
                   upload->id_query.data);
    part->bytes = upload->filling;
    upload->filling = (struct ncref_block){0};
    upload->sent_bytes += part->bytes.size;
    upload->total_bytes += part->bytes.size;
    ncref_list_append(&upload->parts, &part->link);
    part->exchange = (struct ncref_exchange){.call.location = upload->location,
                                             .call.action = "upload a part",
                                             .call.method = "PUT",
                                             .call.query = part->query,
                                             .call.body = part->bytes.data,
                                             .call.body_size = part->bytes.size};
    NCREF_TRY(ncref_checksum_add(&part->exchange, upload->checksum, err));
    part->pending = 1;
    ncref_cloud_start(upload->settings, &part->exchange, &part->pending);
    return NC_NOERR;
}

static int start_next_part(struct ncref_multipart *upload, struct ncref_error *err)
{
    if (upload->part_count == 0)
        NCREF_TRY(begin_upload(upload, err));
    NCREF_TRY(send_part(upload, err));
    /* Some servers want parts of one size, so they grow only once the estimate has proved wrong. */
    if (upload->total_bytes > upload->options.expected_bytes &&
        upload->part_count % PARTS_BEFORE_DOUBLING == 0)
        upload->part_bytes = ncref_min(2 * upload->part_bytes, MOST_PART_BYTES);
    size_t allowed = ncref_max(upload->options.memory_bytes, 2 * upload->part_bytes);
    NCREF_TRY(collect_parts(upload, allowed - upload->part_bytes, err));
    NCREF_TRY(ncref_block_resize(&upload->filling, upload->part_bytes, err));
    upload->filling.size = 0;
    return NC_NOERR;
}

int ncref_multipart_append(struct ncref_multipart *upload, const void *bytes, size_t size,
                           struct ncref_error *err)
{
    struct ncref_block *filling = &upload->filling;
    for (size_t done = 0; done < size;) {
        if (filling->size == upload->part_bytes)
            NCREF_TRY(start_next_part(upload, err));
        size_t start = filling->size;
        size_t count = ncref_min(size - done, upload->part_bytes - start);
        NCREF_TRY(ncref_block_resize(filling, start + count, err));
        memcpy(filling->data + start, (const char *)bytes + done, count);
        done += count;
    }
    return NC_NOERR;
}

/* Whether the object has the upload's size, and its last `size` bytes have this CRC. */
static bool is_stored(const struct ncref_multipart *upload, size_t size, uint32_t crc)
{
    struct ncref_error ignored;
    struct ncref_request request = {
        .location = upload->location, .span = NCREF_SPAN_SUFFIX, .length = size};
    bool is_there = ncref_io_run(upload->settings, &request, 1, &ignored) == NC_NOERR &&
                    request.identity.size == upload->total_bytes &&
                    ncref_crc32c(0, request.body.data, size) == crc;
    ncref_block_reset(&request.body);
    return is_there;
}

int ncref_multipart_commit(struct ncref_multipart *upload, struct ncref_error *err)
{
    const struct ncref_block *last = &upload->filling;
    if (upload->part_count == 0)
        return ncref_upload_run(upload->settings, upload->location, last->data, last->size, err);
    size_t end_size = ncref_min(last->size, NCREF_MIB);
    uint32_t end_crc = ncref_crc32c(0, last->data + last->size - end_size, end_size);
    NCREF_TRY(send_part(upload, err));
    NCREF_TRY(collect_parts(upload, 0, err));
    ncref_buf_puts(&upload->manifest, "</CompleteMultipartUpload>");
    if (upload->manifest.failed)
        return NCREF_FAIL_MEMORY(err);

    struct ncref_exchange exchange = {.call.location = upload->location,
                                      .call.action = "complete the upload",
                                      .call.method = "POST",
                                      .call.query = upload->id_query.data,
                                      .call.body = upload->manifest.data,
                                      .call.body_size = upload->manifest.size,
                                      .root = "/CompleteMultipartUploadResult"};
    int status = ncref_cloud_run(upload->settings, &exchange, err);
    ncref_buf_reset(&exchange.answer);
    /* If the reply to a completion was lost, the next attempt finds the upload gone. */
    if (status != NC_NOERR && !(ncref_reply_has_code(&exchange.reply, "NoSuchUpload") &&
                                is_stored(upload, end_size, end_crc)))
        return status;
    ncref_buf_reset(&upload->id_query);
    return NC_NOERR;
}

void ncref_multipart_free(struct ncref_multipart *upload)
{
    struct ncref_error ignored;
    (void)collect_parts(upload, 0, &ignored);
    abort_upload(upload);
    ncref_block_reset(&upload->filling);
    ncref_buf_reset(&upload->manifest);
    free(upload);
}
