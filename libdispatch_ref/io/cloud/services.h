/* The object stores, and what they share. */
#ifndef NCREF_IO_CLOUD_SERVICES_H
#define NCREF_IO_CLOUD_SERVICES_H

#include "io/http/calls/service.h"
#include "io/http/kinds/exchange.h"
#include "io/login/endpoint.h"

extern const struct ncref_service ncref_s3_service;
extern const struct ncref_service ncref_gcs_service;
extern const struct ncref_service ncref_azure_service;

/* Null if the location is no valid URL. */
const struct ncref_service *ncref_service_for(const char *location);

/* As in exchange.h, with the service that each exchange's location names. */
void ncref_cloud_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange);
void ncref_cloud_run_all(const struct ncref_settings *settings, struct ncref_exchange *exchanges,
                         size_t count);
int ncref_cloud_run(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                    struct ncref_error *err);

/* Appends the object's name, escaped, and the call's query. `bucket` is empty if the host has it.
 */
void ncref_cloud_append_path(const struct ncref_call *call, struct ncref_slice bucket,
                             struct ncref_buf *out);

/* Appends the URL of a bucket on AWS itself, and returns the part that the path must still name. */
struct ncref_slice ncref_s3_append_origin(struct ncref_slice bucket, const char *region,
                                          struct ncref_buf *out);

/* Whether it is https://ACCOUNT.blob.CLOUD/..., or the like, in one of Azure's clouds. */
bool ncref_azure_is_web_url(const struct ncref_url *url);
/* Whether it is abfs://ACCOUNT.dfs.CLOUD/CONTAINER/PATH. */
bool ncref_azure_path_has_container(const struct ncref_url *url);

/* Whether the next attempt goes to the service itself, and not where that redirected. */
static inline bool ncref_cloud_is_first_hop(const struct ncref_call *call)
{
    return call->host == call->first_host;
}

#endif
