/* Microsoft's Planetary Computer, which gives anyone a signature for each of its containers. */
#include "io/login/endpoint.h"
#include "io/login/providers.h"
#include "io/login/request.h"
#include "io/user.h"

#define USUAL_URL "https://planetarycomputer.microsoft.com/api/sas/v1/token"

static int ask(const struct ncref_settings *settings, const char *url,
               struct ncref_credentials *credentials, struct ncref_error *err)
{
    struct ncref_login_request request = {.url = url,
                                          .action = "get a token",
                                          .advice = "the container may not be one of its own",
                                          .header_name = "ocp-apim-subscription-key",
                                          .header_value = ncref_env("PC_SDK_SUBSCRIPTION_KEY")};
    struct ncref_item *answer;
    NCREF_TRY(ncref_login_request_json(settings, &request, &answer, err));
    int status = ncref_credentials_set_expiry(credentials,
                                              ncref_json_member_text(answer, "msft:expiry"), err);
    if (status == NC_NOERR)
        status =
            ncref_credentials_set_token(credentials, ncref_json_member_text(answer, "token"), err);
    ncref_json_free(answer);
    return status;
}

static int fetch(const struct ncref_settings *settings, const char *name,
                 struct ncref_credentials *credentials, struct ncref_error *err)
{
    const char *chosen = ncref_env("PC_SDK_SAS_URL");
    struct ncref_buf url = {0};
    int status = ncref_cloud_append_endpoint(chosen ? chosen : USUAL_URL, "https://", &url, err);
    ncref_buf_printf(&url, "/%s", name);
    if (status == NC_NOERR)
        status = ask(settings, url.failed ? NULL : url.data, credentials, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, NCREF_TRY_AZURE_SIGNATURE "; Planetary Computer gave none");
    ncref_buf_reset(&url);
    return status;
}

const struct ncref_provider ncref_planetary_provider = {.fetch = fetch};
