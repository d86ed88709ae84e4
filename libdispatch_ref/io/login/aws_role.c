/* Assuming a role through the Security Token Service. */
#include "io/login/aws.h"
#include "io/login/endpoint.h"
#include "io/login/request.h"
#include "io/xml.h"

#include <stdio.h>

/* Collects what is in <Credentials>. The elements above that are named after the action. */
static void on_element(void *context, const char *path, const char *text)
{
    struct ncref_item **fields = context;
    const char *name = strstr(path, "/Credentials/");
    if (name)
        *fields =
            ncref_json_with(*fields, name + strlen("/Credentials/"), ncref_json_new_string(text));
}

static int take_keys(const struct ncref_buf *answer, struct ncref_credentials *keys,
                     struct ncref_error *err)
{
    struct ncref_item *fields = ncref_json_new_object();
    int status;
    if (!ncref_xml_walk(answer, on_element, (void *)&fields))
        status = NCREF_FAIL(err, NCREF_EDENIED, "the answer of STS is not XML");
    else
        status =
            fields ? ncref_credentials_set_from_json(keys, fields, err) : NCREF_FAIL_MEMORY(err);
    ncref_json_free(fields);
    return status;
}

static int ask_sts(const struct ncref_settings *settings, const struct ncref_aws_role *role,
                   const struct ncref_credentials *source, struct ncref_buf *answer,
                   struct ncref_error *err)
{
    const char *region = role->region ? role->region : NCREF_AWS_USUAL_REGION;
    NCREF_TRY(ncref_aws_check_region(region, err));
    struct ncref_buf token = {0};
    if (role->token_file) /* it is replaced before its token expires, so it is read each time */
        NCREF_TRY(ncref_read_token_file(role->token_file, &token, err));
    char usual_host[300]; /* what does not fit is no valid host */
    (void)snprintf(usual_host, sizeof usual_host, "sts.%s.%s", region, ncref_aws_domain(region));
    char usual_name[32];
    (void)snprintf(usual_name, sizeof usual_name, "ncref-%lld", (long long)time(NULL));

    struct ncref_login_request request = {.url =
                                              role->sts_endpoint ? role->sts_endpoint : usual_host,
                                          .path = "",
                                          .action = "assume the role",
                                          .advice = "check that the role trusts this identity",
                                          .method = "POST",
                                          .ca_bundle = role->ca_bundle};
    struct ncref_buf *form = &request.form;
    ncref_query_add(form, "Action", role->token_file ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    ncref_query_add(form, "Version", "2011-06-15");
    ncref_query_add(form, "RoleArn", role->arn);
    ncref_query_add(form, "RoleSessionName", role->session_name ? role->session_name : usual_name);
    ncref_query_add(form, "ExternalId", role->external_id);
    ncref_query_add(form, "DurationSeconds", role->duration_s);
    ncref_query_add(form, "WebIdentityToken", token.data);
    if (!role->token_file)
        request.sts_keys =
            (struct ncref_sigv4_keys){source->key_id, source->secret, source->token, region};
    int status = ncref_login_request_send(settings, &request, answer, err);
    ncref_buf_reset(&token);
    return status;
}

int ncref_aws_keys_from_role(const struct ncref_settings *settings,
                             const struct ncref_aws_role *role,
                             const struct ncref_credentials *source, struct ncref_credentials *keys,
                             struct ncref_error *err)
{
    struct ncref_buf answer = {0};
    int status = ask_sts(settings, role, source, &answer, err);
    if (status == NC_NOERR)
        status = take_keys(&answer, keys, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the AWS role %s", role->arn);
    ncref_buf_reset(&answer);
    return status;
}
