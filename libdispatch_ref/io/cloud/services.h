/* The object stores, and what they share. */
#ifndef NCREF_IO_CLOUD_SERVICES_H
#define NCREF_IO_CLOUD_SERVICES_H

#include "io/http/calls/call.h"
#include "io/http/kinds/exchange.h"
#include "io/login/endpoint.h"

extern const struct ncref_service ncref_s3_service;
extern const struct ncref_service ncref_gcs_service;
extern const struct ncref_service ncref_azure_service;

/* Null if the location is no valid URL. */
const struct ncref_service *ncref_service_for(const char *location);

/* Submits an exchange to the service that its location names. */
void ncref_cloud_submit(const struct ncref_settings *settings, struct ncref_exchange *exchange);
/* The same, and counts `remaining` down when it has ended. Without a `root` nobody reads the
 * answer, so it is dropped, and the caller has nothing to reset. */
void ncref_cloud_start(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                       atomic_size_t *remaining);
/* The same, and helps the pool until then. */
int ncref_cloud_run(const struct ncref_settings *settings, struct ncref_exchange *exchange,
                    struct ncref_error *err);

/* Appends the URL of a bucket on AWS itself, and returns the part that the path must still name. */
struct ncref_slice ncref_s3_append_origin(struct ncref_slice bucket, const char *region,
                                          struct ncref_buf *out);

/* Whether it is https://ACCOUNT.blob.CLOUD/..., or the like, in one of Azure's clouds. */
bool ncref_azure_is_web_url(const struct ncref_url *url);
/* Whether it is abfs://ACCOUNT.dfs.CLOUD/CONTAINER/PATH. */
bool ncref_azure_path_has_container(const struct ncref_url *url);

#endif
