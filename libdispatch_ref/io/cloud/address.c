/* From a bucket and an object's name to a URL. */
#include "io/cloud/services.h"
#include "io/login/endpoint.h"

#include <string.h>

void ncref_cloud_append_path(const struct ncref_call *call, struct ncref_slice bucket,
                             struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    if (bucket.size > 0 || url.path.size == 0)
        ncref_buf_puts(out, "/");
    ncref_url_escape(bucket, NCREF_ESCAPE_VALUE, out);
    ncref_url_escape(url.path, NCREF_ESCAPE_PATH, out);
    if (call->query)
        ncref_buf_printf(out, "?%s", call->query);
}

/* The wildcard certificate covers one label, and host names have no capitals or underscores. */
static bool is_label(struct ncref_slice bucket)
{
    return bucket.size >= 3 && bucket.size <= 63 && bucket.start[bucket.size - 1] != '-' &&
           strspn(bucket.start, "abcdefghijklmnopqrstuvwxyz0123456789-") >= bucket.size;
}

struct ncref_slice ncref_s3_append_origin(struct ncref_slice bucket, const char *region,
                                          struct ncref_buf *out)
{
    ncref_buf_puts(out, "https://");
    if (is_label(bucket)) {
        ncref_buf_printf(out, "%.*s.", NCREF_SLICE_ARGS(bucket));
        bucket.size = 0;
    }
    ncref_buf_printf(out, "s3.%s.%s", region, ncref_aws_domain(region));
    return bucket;
}
