/* The keys that NASA's archives issue, for an hour, to read their buckets from within AWS. */
#include "base/checked.h"
#include "io/login/providers.h"
#include "io/login/request.h"

#define KEYS_AT(host) "https://" host ".nasa.gov/s3credentials"

/* Whole names only, since anyone can make a bucket whose name merely starts like these. */
static const struct {
    const char *url;
    const char *buckets;
} archives[] = {
    {KEYS_AT("archive.podaac.earthdata"), "podaac-ops-cumulus-protected,podaac-ops-cumulus-public"},
    {KEYS_AT("archive.swot.podaac.earthdata"),
     "podaac-swot-ops-cumulus-protected,podaac-swot-ops-cumulus-public"},
    {KEYS_AT("data.asdc.earthdata"), "asdc-prod-protected"},
    {KEYS_AT("data.gesdisc.earthdata"), "gesdisc-cumulus-prod-protected"},
    {KEYS_AT("data.ghrc.earthdata"), "ghrcw-protected"},
    {KEYS_AT("data.laadsdaac.earthdatacloud"), "prod-lads"},
    {KEYS_AT("data.lpdaac.earthdatacloud"), "lp-prod-protected,lp-prod-public"},
    {KEYS_AT("data.nsidc.earthdatacloud"),
     "nsidc-cumulus-prod-protected,nsidc-cumulus-prod-public"},
    {KEYS_AT("data.ornldaac.earthdata"), "ornl-cumulus-prod-protected,ornl-cumulus-prod-public"},
    {KEYS_AT("nisar.asf.earthdatacloud"), "sds-n-cumulus-prod-nisar-products"},
    {KEYS_AT("obdaac-tea.earthdatacloud"), "ob-cumulus-prod-public"},
};

const char *ncref_earthdata_keys_url(struct ncref_slice bucket)
{
    for (size_t i = 0; i < NCREF_COUNT_OF(archives); i++)
        if (ncref_slice_is_among(bucket, archives[i].buckets))
            return archives[i].url;
    return NULL;
}

static int fetch(const struct ncref_settings *settings, const char *url,
                 struct ncref_credentials *keys, struct ncref_error *err)
{
    struct ncref_login_request request = {
        .issuer = NCREF_ISSUER_WEB, .url = url, .action = "get keys"};
    int status = ncref_login_request_keys(settings, &request, keys, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err,
                           "the bucket needs an Earthdata login, in EARTHDATA_TOKEN or ~/.netrc");
    return status;
}

const struct ncref_provider ncref_earthdata_provider = {.fetch = fetch};
