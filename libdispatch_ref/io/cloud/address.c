/* From a bucket and an object's name to a URL. */
#include "io/cloud/services.h"
#include "io/location.h"

#include <stdlib.h>
#include <string.h>

int ncref_cloud_append_endpoint(const char *endpoint, const char *prefix, struct ncref_buf *out,
                                struct ncref_error *err)
{
    char *completed = NULL;
    if (!strstr(endpoint, "://")) {
        completed = ncref_format("%s%s", prefix, endpoint);
        if (!completed)
            return NCREF_FAIL_MEMORY(err);
    }
    struct ncref_url url = ncref_url_split(completed ? completed : endpoint);
    int status = NC_NOERR;
    if (ncref_url_is_web(&url) && ncref_url_has_valid_host(&url)) {
        url.query.size = 0;
        ncref_url_for_wire(&url, out);
        while (!out->failed && out->data[out->size - 1] == '/')
            ncref_buf_truncate(out, out->size - 1);
    } else {
        status = NCREF_FAIL(err, NC_EURL, "the endpoint %s is not an http or https URL",
                            ncref_location_shown(url.prefix.start).text);
    }
    free(completed);
    return status;
}

void ncref_cloud_append_path(const struct ncref_call *call, struct ncref_slice bucket,
                             struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    if (bucket.size > 0 || url.path.size == 0)
        ncref_buf_puts(out, "/");
    ncref_buf_append(out, bucket.start, bucket.size);
    ncref_url_escape(url.path, NCREF_ESCAPE_PATH, out);
    if (call->query)
        ncref_buf_printf(out, "?%s", call->query);
}

struct ncref_slice ncref_s3_append_origin(struct ncref_slice bucket, const char *region,
                                          struct ncref_buf *out)
{
    /* The wildcard certificate covers one label, and host names have no capitals or underscores. */
    bool is_label = strspn(bucket.start, "abcdefghijklmnopqrstuvwxyz0123456789-") >= bucket.size;
    ncref_buf_printf(out, "https://%.*s%ss3.%s.amazonaws.com%s", is_label ? (int)bucket.size : 0,
                     bucket.start, is_label ? "." : "", region,
                     strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
    return (struct ncref_slice){bucket.start, is_label ? 0 : bucket.size};
}
