/* gs:// locations, through Google Cloud Storage's XML API. */
#include "io/cloud/access.h"
#include "io/cloud/services.h"
#include "io/login/providers.h"
#include "io/login/sigv4.h"
#include "io/user.h"

#include <string.h>

static const char *emulator(void)
{
    const char *host = ncref_env("STORAGE_EMULATOR_HOST");
    return host && strcmp(host, "default") != 0 ? host : NULL; /* gcsfs's word for none */
}

static struct ncref_sigv4_keys hmac_key(void)
{
    return (struct ncref_sigv4_keys){ncref_env("GS_ACCESS_KEY_ID"),
                                     ncref_env("GS_SECRET_ACCESS_KEY"), NULL, "auto"};
}

static int address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    const char *endpoint = emulator();
    struct ncref_access *access = call->service_state = ncref_access_for(url.host);
    if (!access)
        return NCREF_FAIL_MEMORY(call->err);
    struct ncref_sigv4_keys key = hmac_key();
    access->is_configured = ncref_env("GCS_OAUTH_TOKEN") || (key.id && key.secret);
    /* Application default credentials open a whole Google account, so they go to Google alone. */
    if (!access->is_configured && !endpoint) {
        const char *name = ncref_instance_may_serve(call) ? "instance" : "";
        access->fallback = ncref_login_for(&ncref_google_provider, ncref_slice_of(name));
        if (!access->fallback)
            return NCREF_FAIL_MEMORY(call->err);
    }
    if (!endpoint)
        ncref_buf_puts(out, "https://storage.googleapis.com");
    else
        NCREF_TRY(ncref_cloud_append_endpoint(ncref_slice_of(endpoint), "http://", out, call->err));
    ncref_cloud_append_path(call, url.host, out);
    return ncref_access_prepare(access, call);
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    struct ncref_access *access = call->service_state;
    enum ncref_auth auth = ncref_access_use(access, call);
    if (auth == NCREF_AUTH_NONE || !ncref_call_is_at_first_host(call))
        return;
    const char *payer = ncref_env_either("GS_USER_PROJECT", "GCS_REQUESTER_PAYS_PROJECT");
    if (payer)
        ncref_headers_add(headers, "x-goog-user-project", payer);
    const char *token = auth == NCREF_AUTH_FALLBACK
                            ? ncref_login_credentials(access->fallback)->token
                            : ncref_env("GCS_OAUTH_TOKEN");
    struct ncref_sigv4_keys key = hmac_key();
    if (token)
        ncref_headers_add_bearer(headers, token);
    else if (key.id && key.secret)
        ncref_sigv4_sign(NCREF_SIGN_FOR_GCS, &key, call, headers);
}

static bool reconsider(struct ncref_call *call, const struct ncref_reply *reply)
{
    enum ncref_denial denial = NCREF_NOT_DENIED;
    if (reply->status == 401 || ncref_reply_has_code(reply, "ExpiredToken"))
        denial = NCREF_DENIED_AS_EXPIRED;
    else if (reply->status == 403 ||
             ncref_reply_has_code(reply, "RequestTimeTooSkewed,UserProjectMissing"))
        denial = NCREF_DENIED;
    return ncref_access_reconsider(call->service_state, call, reply, denial);
}

static const char *advice(const struct ncref_call *call)
{
    const char *failure = ncref_access_failure(call->service_state, call);
    enum ncref_auth auth = call->auth.sent;
    if (failure)
        return failure;
    if (auth == NCREF_AUTH_FALLBACK)
        return "check the rights of the application default credentials, and this machine's clock";
    if (auth == NCREF_AUTH_CONFIGURED)
        return "check GCS_OAUTH_TOKEN, which lasts an hour, or the HMAC key, and their rights";
    return "no credentials were sent; set GCS_OAUTH_TOKEN=$(gcloud auth print-access-token), or "
           "GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY";
}

const struct ncref_service ncref_gcs_service = {
    .address = address,
    .authorize = authorize,
    .reconsider = reconsider,
    .advice = advice,
};
