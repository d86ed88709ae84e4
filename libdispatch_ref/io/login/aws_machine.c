/* The roles that AWS gives a container and an instance. */
#include "io/login/aws.h"
#include "io/login/request.h"
#include "io/user.h"

#include <stdlib.h>

#define ECS_HOST "169.254.170.2"
#define AGENT_HOSTS ECS_HOST ",169.254.170.23,[fd00:ec2::23]"
#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"
#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"

bool ncref_aws_is_container(void)
{
    return ncref_env_either(RELATIVE_URI, FULL_URI) != NULL;
}

static int ask_container(const struct ncref_settings *settings, const char *url,
                         struct ncref_credentials *keys, struct ncref_error *err)
{
    if (!url)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_url parts = ncref_url_split(url);
    if (!ncref_url_is_private(url) &&
        !ncref_slice_is_among(ncref_url_host_name(&parts), AGENT_HOSTS))
        return NCREF_FAIL(err, NCREF_EDENIED,
                          "its URI must be https, or lead to this machine or to the agent of ECS "
                          "or EKS; check " RELATIVE_URI " and " FULL_URI);
    const char *token_file = ncref_env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    struct ncref_buf token = {0};
    if (token_file)
        NCREF_TRY(ncref_read_token_file(token_file, &token, err));
    struct ncref_login_request request = {
        .issuer = NCREF_ISSUER_METADATA,
        .url = url,
        .action = "get keys",
        .advice = "check the AWS_CONTAINER_ variables",
        .header_name = "authorization",
        .header_value = token_file ? token.data : ncref_env("AWS_CONTAINER_AUTHORIZATION_TOKEN")};
    int status = ncref_login_request_keys(settings, &request, keys, err);
    ncref_buf_reset(&token);
    return status;
}

int ncref_aws_keys_from_container(const struct ncref_settings *settings,
                                  struct ncref_credentials *keys, struct ncref_error *err)
{
    const char *path = ncref_env(RELATIVE_URI);
    char *url = path ? ncref_format("http://" ECS_HOST "%s", path) : NULL;
    int status = ask_container(settings, path ? url : ncref_env(FULL_URI), keys, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the container's AWS role");
    free(url);
    return status;
}

/* An older service has no sessions, and the answer of a newer one does not reach every container.
 * Both take requests without a token, unless the instance forbids that. */
static int open_session(const struct ncref_settings *settings, const char *address,
                        struct ncref_buf *token, struct ncref_error *err)
{
    struct ncref_login_request request = {.issuer = NCREF_ISSUER_METADATA,
                                          .url = address,
                                          .path = "/latest/api/token",
                                          .action = "open a session",
                                          .advice = "check the instance's metadata options",
                                          .method = "PUT",
                                          .header_name = "x-aws-ec2-metadata-token-ttl-seconds",
                                          .header_value = "60"};
    int status = ncref_login_request_send(settings, &request, token, err);
    return ncref_env_is_on("AWS_EC2_METADATA_V1_DISABLED") ? status : NC_NOERR;
}

int ncref_aws_keys_from_instance(const struct ncref_settings *settings, const char *address,
                                 struct ncref_credentials *keys, struct ncref_error *err)
{
    struct ncref_buf token = {0};
    struct ncref_buf roles = {0};
    struct ncref_buf path = {0};
    int status = open_session(settings, address, &token, err);
    struct ncref_login_request request = {
        .issuer = NCREF_ISSUER_METADATA,
        .url = address,
        .path = ROLES_PATH,
        .action = "get keys",
        .advice = "give the instance a role, and for a container a hop limit of 2, or set AWS keys",
        .header_name = "x-aws-ec2-metadata-token",
        .header_value = token.size > 0 ? token.data : NULL};
    if (status == NC_NOERR)
        status = ncref_login_request_send(settings, &request, &roles, err);
    if (status == NC_NOERR) {
        struct ncref_slice lines = ncref_slice_of(roles.data);
        ncref_buf_puts(&path, ROLES_PATH);
        ncref_url_escape(ncref_slice_trimmed(ncref_slice_take(&lines, '\n')), NCREF_ESCAPE_ILLEGAL,
                         &path);
        request.path = path.data;
        status = path.failed ? NCREF_FAIL_MEMORY(err)
                             : ncref_login_request_keys(settings, &request, keys, err);
    }
    if (status != NC_NOERR)
        ncref_error_prefix(err, "this instance's AWS role");
    ncref_buf_reset(&token);
    ncref_buf_reset(&roles);
    ncref_buf_reset(&path);
    return status;
}
