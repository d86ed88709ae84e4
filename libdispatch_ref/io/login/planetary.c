/* Microsoft's Planetary Computer, which gives anyone a signature for each of its containers. */
#include "io/login/providers.h"
#include "io/login/request.h"
#include "io/user.h"

#include <stdio.h>

#define USUAL_URL "https://planetarycomputer.microsoft.com/api/sas/v1/token"

static int fetch(const struct ncref_settings *settings, const char *name,
                 struct ncref_credentials *credentials, struct ncref_error *err)
{
    const char *chosen = ncref_env("PC_SDK_SAS_URL");
    char path[256];
    (void)snprintf(path, sizeof path, "/%s", name);
    struct ncref_login_request request = {.url = chosen ? chosen : USUAL_URL,
                                          .path = path,
                                          .action = "get a token",
                                          .advice = "the container may not be one of its own",
                                          .header_name = "ocp-apim-subscription-key",
                                          .header_value = ncref_env("PC_SDK_SUBSCRIPTION_KEY")};
    struct ncref_item *answer = NULL;
    int status = ncref_login_request_json(settings, &request, &answer, err);
    if (status == NC_NOERR)
        status = ncref_credentials_set_expiry(credentials,
                                              ncref_json_member_text(answer, "msft:expiry"), err);
    if (status == NC_NOERR)
        status =
            ncref_credentials_set_token(credentials, ncref_json_member_text(answer, "token"), err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, NCREF_TRY_AZURE_SIGNATURE "; Planetary Computer gave none");
    ncref_json_free(answer);
    return status;
}

const struct ncref_provider ncref_planetary_provider = {.fetch = fetch};
