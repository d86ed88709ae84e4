#include "io/login/endpoint.h"

#include "base/checked.h"
#include "io/location.h"

#include <stdlib.h>
#include <string.h>

#define REGION_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

int ncref_cloud_append_endpoint(struct ncref_slice endpoint, const char *prefix,
                                struct ncref_buf *out, struct ncref_error *err)
{
    bool has_scheme = memmem(endpoint.start, endpoint.size, "://", 3);
    char *text = ncref_format("%s%.*s", has_scheme ? "" : prefix, NCREF_SLICE_ARGS(endpoint));
    if (!text)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_url url = ncref_url_split(text);
    url.query.size = 0;
    int status = NC_NOERR;
    if (ncref_url_is_web(&url) && ncref_url_has_valid_host(&url))
        ncref_url_for_wire(&url, out);
    else
        status = NCREF_FAIL(err, NC_EURL, "the endpoint %s is not an http or https URL",
                            ncref_location_shown(text).text);
    while (out->size > 0 && out->data[out->size - 1] == '/')
        ncref_buf_truncate(out, out->size - 1);
    free(text);
    return status;
}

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

int ncref_aws_check_region(const char *region, struct ncref_error *err)
{
    if (region[strspn(region, REGION_CHARACTERS)] != '\0')
        return NCREF_FAIL(err, NC_EINVAL, "\"%s\" is not the name of an AWS region", region);
    return NC_NOERR;
}

const char *ncref_aws_domain(const char *region)
{
    static const struct {
        const char *prefix;
        const char *domain;
    } partitions[] = {
        {"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
        {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
        {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"},
    };
    for (size_t i = 0; i < NCREF_COUNT_OF(partitions); i++)
        if (ncref_slice_starts_with(ncref_slice_of(region), partitions[i].prefix))
            return partitions[i].domain;
    return "amazonaws.com";
}
