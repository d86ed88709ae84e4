#include "io/cloud/upload.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "base/checked.h"
#include "base/crc32c.h"
#include "io/cloud/services.h"
#include "io/location.h"

#include <openssl/evp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PUT_BYTES (5 * NCREF_GIB)

struct whole {
    struct ncref_upload upload;
    struct ncref_put *put;
    enum ncref_integrity integrity;
};

static atomic_bool s3_lacks_crc;

enum ncref_integrity ncref_integrity_for(const char *location, bool is_multipart)
{
    if (ncref_url_split(location).scheme == NCREF_SCHEME_GS)
        return is_multipart ? NCREF_INTEGRITY_MD5 : NCREF_INTEGRITY_GCS_CRC;
    return s3_lacks_crc ? NCREF_INTEGRITY_MD5 : NCREF_INTEGRITY_S3_CRC;
}

bool ncref_crc_was_declined(const struct ncref_exchange *exchange)
{
    const struct ncref_reply *reply = &exchange->reply;
    bool is_declined = exchange->error.code == NC_NOERR
                           ? !reply->has_checksum
                           : reply->status == 501 || strcmp(reply->code, "InvalidArgument") == 0 ||
                                 strcmp(reply->code, "InvalidRequest") == 0;
    if (is_declined)
        s3_lacks_crc = true;
    return is_declined;
}

int ncref_upload_seal(struct ncref_upload *upload, enum ncref_integrity integrity,
                      struct ncref_error *err)
{
    static const char *const headers[] = {[NCREF_INTEGRITY_MD5] = "content-md5",
                                          [NCREF_INTEGRITY_S3_CRC] = "x-amz-checksum-crc32c",
                                          [NCREF_INTEGRITY_GCS_CRC] = "x-goog-hash"};
    struct ncref_exchange *exchange = &upload->exchange;
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned size = sizeof(uint32_t);
    if (integrity != NCREF_INTEGRITY_MD5) {
        ncref_store_be(sum, ncref_crc32c(0, exchange->body, exchange->body_size), size);
    } else if (!EVP_Digest(exchange->body, exchange->body_size, sum, &size, EVP_md5(), NULL)) {
        return NCREF_FAIL(err, NCREF_EFETCH, "the server needs MD5, which OpenSSL withholds here");
    }
    struct ncref_buf text = {0};
    ncref_buf_puts(&text, integrity == NCREF_INTEGRITY_GCS_CRC ? "crc32c=" : "");
    ncref_base64_encode(sum, size, &text);
    int status = text.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (status == NC_NOERR)
        (void)snprintf(upload->checksum, sizeof upload->checksum, "%s", text.data);
    ncref_buf_reset(&text);
    exchange->header_name = headers[integrity];
    exchange->header_value = upload->checksum;
    return status;
}

static void on_put(struct ncref_exchange *exchange)
{
    struct whole *whole = exchange->context;
    struct ncref_put *put = whole->put;
    bool must_repeat =
        whole->integrity == NCREF_INTEGRITY_S3_CRC && ncref_crc_was_declined(exchange);
    if (!must_repeat && exchange->error.code != NC_NOERR)
        put->error = exchange->error;
    ncref_exchange_reset(exchange);
    free(whole);
    if (must_repeat)
        ncref_put_submit(put->settings, put);
    else
        put->done(put);
}

static int send_whole(struct ncref_put *put)
{
    if (put->size > MAX_PUT_BYTES)
        return NCREF_FAIL(&put->error, NC_EINVAL, "one upload holds at most 5 GiB");
    struct whole *whole = calloc(1, sizeof *whole);
    if (!whole)
        return NCREF_FAIL_MEMORY(&put->error);
    whole->put = put;
    whole->integrity = ncref_integrity_for(put->location, false);
    whole->upload.exchange = (struct ncref_exchange){.location = put->location,
                                                     .action = "write",
                                                     .method = "PUT",
                                                     .body = put->size ? put->bytes : "",
                                                     .body_size = put->size,
                                                     .done = on_put,
                                                     .context = whole};
    int status = ncref_upload_seal(&whole->upload, whole->integrity, &put->error);
    if (status == NC_NOERR)
        ncref_cloud_submit(put->settings, &whole->upload.exchange);
    else
        free(whole);
    return status;
}

void ncref_upload_put(struct ncref_put *put)
{
    if (send_whole(put) == NC_NOERR)
        return;
    ncref_error_prefix(&put->error, "%s: cannot write", ncref_location_shown(put->location).text);
    put->done(put);
}
