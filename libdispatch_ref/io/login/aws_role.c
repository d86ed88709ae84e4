/* Assuming a role through the Security Token Service. */
#include "io/login/aws_keys.h"
#include "io/login/endpoint.h"
#include "io/login/request.h"
#include "io/user.h"
#include "io/xml.h"

#include <stdio.h>
#include <stdlib.h>

enum { KEY_ID, SECRET, TOKEN, EXPIRATION, FIELDS };

/* The elements above these are named after the action. */
static void on_element(void *context, const char *path, const char *text)
{
    static const char *const names[FIELDS] = {"AccessKeyId", "SecretAccessKey", "SessionToken",
                                              "Expiration"};
    struct ncref_buf *fields = context;
    const char *name = strstr(path, "/Credentials/");
    for (int i = 0; name && i < FIELDS; i++)
        if (strcmp(name + strlen("/Credentials/"), names[i]) == 0)
            ncref_buf_puts(&fields[i], text);
}

static int take_keys(const struct ncref_buf *answer, struct ncref_credentials *keys,
                     struct ncref_error *err)
{
    struct ncref_buf fields[FIELDS] = {0};
    int status = ncref_xml_walk(answer, on_element, fields)
                     ? ncref_credentials_set_expiry(keys, fields[EXPIRATION].data, err)
                     : NCREF_FAIL(err, NCREF_EDENIED, "the answer of STS is not XML");
    if (status == NC_NOERR)
        status = ncref_credentials_set_keys(keys, fields[KEY_ID].data, fields[SECRET].data,
                                            fields[TOKEN].data, err);
    for (int i = 0; i < FIELDS; i++)
        ncref_buf_reset(&fields[i]);
    return status;
}

static int append_url(const struct ncref_aws_role *role, const char *region, struct ncref_buf *out,
                      struct ncref_error *err)
{
    NCREF_TRY(ncref_aws_check_region(region, err));
    if (role->sts_endpoint)
        return ncref_cloud_append_endpoint(role->sts_endpoint, "https://", out, err);
    ncref_buf_printf(out, "https://sts.%s.%s", region, ncref_aws_domain(region));
    return NC_NOERR;
}

/* The file is replaced before its token expires, so it is read each time. */
static int add_web_identity(const char *path, struct ncref_login_request *request,
                            struct ncref_error *err)
{
    struct ncref_buf token = {0};
    NCREF_TRY(ncref_read_token_file(path, &token, err));
    ncref_login_request_add_field(request, "WebIdentityToken", token.data);
    ncref_buf_reset(&token);
    return NC_NOERR;
}

static void add_role(const struct ncref_aws_role *role, struct ncref_login_request *request)
{
    char usual_name[32];
    (void)snprintf(usual_name, sizeof usual_name, "ncref-%lld", (long long)time(NULL));
    ncref_login_request_add_field(request, "Action",
                                  role->token_file ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    ncref_login_request_add_field(request, "Version", "2011-06-15");
    ncref_login_request_add_field(request, "RoleArn", role->arn);
    ncref_login_request_add_field(request, "RoleSessionName",
                                  role->session_name ? role->session_name : usual_name);
    ncref_login_request_add_field(request, "ExternalId", role->external_id);
    ncref_login_request_add_field(request, "DurationSeconds", role->duration_s);
}

int ncref_aws_keys_from_role(const struct ncref_settings *settings,
                             const struct ncref_aws_role *role,
                             const struct ncref_credentials *source, struct ncref_credentials *keys,
                             struct ncref_error *err)
{
    struct ncref_sigv4_keys signer = {.region =
                                          role->region ? role->region : NCREF_AWS_USUAL_REGION};
    struct ncref_login_request request = {.action = "assume the role",
                                          .advice = "check that the role trusts this identity",
                                          .method = "POST",
                                          .ca_bundle = role->ca_bundle};
    struct ncref_buf url = {0};
    add_role(role, &request);
    int status = append_url(role, signer.region, &url, err);
    if (!role->token_file) {
        signer.id = source->key_id;
        signer.secret = source->secret;
        request.sts_keys = &signer;
        request.header_name = "x-amz-security-token";
        request.header_value = source->token;
    } else if (status == NC_NOERR) {
        status = add_web_identity(role->token_file, &request, err);
    }
    request.url = url.failed ? NULL : url.data;
    if (status == NC_NOERR)
        status = ncref_login_request_send(settings, &request, err);
    if (status == NC_NOERR)
        status = take_keys(&request.answer, keys, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the AWS role %s", role->arn);
    ncref_login_request_reset(&request);
    ncref_buf_reset(&url);
    return status;
}
