#include "io/cloud/services.h"

#include "io/countdown.h"
#include "io/http/web/web.h"

const struct ncref_service *ncref_service_for(const char *location)
{
    struct ncref_url url = ncref_url_split(location);
    if (!ncref_url_has_valid_host(&url))
        return NULL;
    switch (url.scheme) {
    case NCREF_SCHEME_S3:
        return &ncref_s3_service;
    case NCREF_SCHEME_GS:
        return &ncref_gcs_service;
    case NCREF_SCHEME_AZURE:
        return &ncref_azure_service;
    default:
        if (ncref_azure_is_web_url(&url))
            return &ncref_azure_service;
        return ncref_url_is_web(&url) ? &ncref_web_service : NULL;
    }
}

void ncref_cloud_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange)
{
    exchange->call.service = ncref_service_for(exchange->call.location);
    ncref_exchange_submit(settings, exchange);
}

static void count_down(struct ncref_exchange *exchange)
{
    if (!exchange->root)
        ncref_buf_reset(&exchange->answer);
    ncref_count_down(exchange->context);
}

void ncref_cloud_start(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                       atomic_size_t *remaining)
{
    exchange->done = count_down;
    exchange->context = remaining;
    ncref_cloud_submit(settings, exchange);
}

int ncref_cloud_run(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                    struct ncref_error *err)
{
    atomic_size_t remaining = 1;
    ncref_cloud_start(settings, exchange, &remaining);
    ncref_countdown_wait(&remaining);
    exchange->context = NULL;
    return exchange->error.code == NC_NOERR ? NC_NOERR : ncref_error_copy(err, &exchange->error);
}
