/* gs:// locations, through Google Cloud Storage's XML API. */
#include "io/cloud/services.h"
#include "io/cloud/sigv4.h"
#include "io/user.h"

#include <string.h>

/* In call->service_flags. */
enum { HAD_CREDENTIALS = 1 };

static const struct ncref_sigv4_dialect dialect = {
    .name = "GOOG4",
    .header_prefix = "x-goog-",
    .date_header = "x-goog-date",
    .payload_header = "x-goog-content-sha256",
    .service = "storage",
    .terminator = "goog4_request",
};

static enum ncref_addressing address(struct ncref_call *call, struct ncref_buf *out)
{
    const char *emulator = ncref_env("STORAGE_EMULATOR_HOST");
    if (!emulator || strcmp(emulator, "default") == 0) /* gcsfs's word for none */
        ncref_buf_puts(out, "https://storage.googleapis.com");
    else if (ncref_cloud_append_endpoint(emulator, "http://", out, call->err) != NC_NOERR)
        return NCREF_ADDRESS_FAILED;
    ncref_cloud_append_path(call, ncref_url_split(call->location).host, out);
    return NCREF_ADDRESS_READY;
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    const char *token = ncref_env("GCS_OAUTH_TOKEN");
    struct ncref_sigv4_keys keys = {ncref_env("GS_ACCESS_KEY_ID"),
                                    ncref_env("GS_SECRET_ACCESS_KEY"), "auto"};
    if (!ncref_cloud_is_first_hop(call) || (!token && !(keys.id && keys.secret)))
        return;
    call->service_flags |= HAD_CREDENTIALS;
    const char *payer = ncref_env_either("GS_USER_PROJECT", "GCS_REQUESTER_PAYS_PROJECT");
    if (payer)
        ncref_headers_add(headers, "x-goog-user-project", payer);
    if (token)
        ncref_headers_add_bearer(headers, token);
    else
        ncref_sigv4_sign(&dialect, &keys, call, headers);
}

static const char *advice(const struct ncref_call *call)
{
    if (call->service_flags & HAD_CREDENTIALS)
        return "check GCS_OAUTH_TOKEN, which lasts an hour, or the HMAC key, and their rights";
    return "no credentials were sent; set GCS_OAUTH_TOKEN=$(gcloud auth print-access-token), or "
           "GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY";
}

const struct ncref_service ncref_gcs_service = {
    .address = address,
    .authorize = authorize,
    .advice = advice,
};
