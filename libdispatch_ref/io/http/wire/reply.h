/* What a reply's status line and headers say. */
#ifndef NCREF_IO_HTTP_WIRE_REPLY_H
#define NCREF_IO_HTTP_WIRE_REPLY_H

#include "io/http/wire/quota.h"
#include "io/io.h"
#include "io/url.h"

enum ncref_media { NCREF_MEDIA_DATA, NCREF_MEDIA_TEXT, NCREF_MEDIA_HTML };

struct ncref_reply {
    int status;
    bool is_malformed; /* Content-Length or Content-Range makes no sense */
    bool has_range;    /* `first` and `last` are set */
    bool has_checksum; /* it confirms the CRC of an upload */
    enum ncref_media media;
    uint64_t length; /* of the body, or NCREF_SIZE_UNKNOWN */
    uint64_t first;
    uint64_t last;
    int64_t date_ns;
    int64_t age_ns;
    struct ncref_identity identity; /* its size is the one in Content-Range */
    char coding[24];                /* "" for none */
    char region[40];                /* S3's word on where the bucket is */
    char generation[24];            /* GCS's number for the object's version */
    struct ncref_quota quota;

    /* Set when a reply that is no success has ended. */
    char code[64];          /* the service's name for the error, or "" */
    uint64_t retry_after_s; /* or 0 */
    const char *redirect;   /* an absolute URL, or null */
    const char *body;       /* its start, or null; these two last as long as the attempt */
};

void ncref_reply_clear(struct ncref_reply *reply);
/* Takes in one line that is not empty. A status line starts the reply afresh. */
void ncref_reply_add_line(struct ncref_reply *reply, struct ncref_slice line);
/* Takes what an <Error> document says. False if it is none. */
bool ncref_reply_add_error_body(struct ncref_reply *reply, const struct ncref_buf *body);

static inline bool ncref_reply_is_success(const struct ncref_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

static inline bool ncref_reply_is_throttling(const struct ncref_reply *reply)
{
    int status = reply->status;
    return status == 429 || status == 503 || status == 509 ||
           (status == 403 && ncref_quota_wait_s(&reply->quota) > 0);
}

#endif
