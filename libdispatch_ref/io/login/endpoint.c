#include "io/login/endpoint.h"

#include "base/checked.h"
#include "io/location.h"
#include "io/url.h"

#include <stdlib.h>
#include <string.h>

#define REGION_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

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
