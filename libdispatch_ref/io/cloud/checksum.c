/* The checksums of uploads. */
#include "base/bytes.h"
#include "base/crc32c.h"
#include "io/cloud/bucket.h"

#include <openssl/evp.h>
#include <string.h>

static const char *const headers[] = {[NCREF_CHECKSUM_MD5] = "content-md5",
                                      [NCREF_CHECKSUM_S3_CRC] = "x-amz-checksum-crc32c",
                                      [NCREF_CHECKSUM_GCS_CRC] = "x-goog-hash"};

static atomic_bool s3_lacks_crc;

enum ncref_checksum ncref_checksum_for(const char *location, bool is_multipart)
{
    if (ncref_url_split(location).scheme == NCREF_SCHEME_GS)
        return is_multipart ? NCREF_CHECKSUM_MD5 : NCREF_CHECKSUM_GCS_CRC;
    return s3_lacks_crc ? NCREF_CHECKSUM_MD5 : NCREF_CHECKSUM_S3_CRC;
}

bool ncref_crc_was_declined(const struct ncref_exchange *exchange)
{
    const struct ncref_reply *reply = &exchange->reply;
    if (!ncref_slice_starts_with(ncref_slice_of(exchange->header_name), "x-amz-checksum-"))
        return false;
    bool is_declined =
        exchange->error.code == NC_NOERR
            ? !reply->has_checksum
            : reply->status == 501 || ncref_reply_has_code(reply, "InvalidArgument,InvalidRequest");
    if (is_declined)
        s3_lacks_crc = true;
    return is_declined;
}

int ncref_checksum_add(struct ncref_exchange *exchange, enum ncref_checksum kind,
                       struct ncref_error *err)
{
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned size = sizeof(uint32_t);
    if (kind != NCREF_CHECKSUM_MD5) {
        ncref_store_be(sum, ncref_crc32c(0, exchange->call.body, exchange->call.body_size), size);
    } else if (!EVP_Digest(exchange->call.body, exchange->call.body_size, sum, &size, EVP_md5(),
                           NULL)) {
        return NCREF_FAIL(err, NCREF_EFETCH, "the server needs MD5, which OpenSSL withholds here");
    }
    char *text = stpcpy(exchange->checksum, kind == NCREF_CHECKSUM_GCS_CRC ? "crc32c=" : "");
    EVP_EncodeBlock((unsigned char *)text, sum, (int)size);
    exchange->header_name = headers[kind];
    exchange->header_value = exchange->checksum;
    return NC_NOERR;
}
