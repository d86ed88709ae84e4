/* Google's application default credentials: a user's or a service account's file, else the
 * instance's own account. Each ends in a bearer token. */
#include "io/login/providers.h"
#include "io/login/request.h"
#include "io/user.h"

#include <stdlib.h>

#define FILE_NAME "application_default_credentials.json"
#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define SCOPE "https://www.googleapis.com/auth/cloud-platform"
#define JWT_LIFE_S 3600
#define TRY_LOGIN "run \"gcloud auth application-default login\""
#define TRY_CREDENTIALS                                                                            \
    TRY_LOGIN ", or set GOOGLE_APPLICATION_CREDENTIALS, GCS_OAUTH_TOKEN, "                         \
              "or GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY"

static int ask_for_token(const struct ncref_settings *settings, struct ncref_login_request *request,
                         struct ncref_credentials *credentials, struct ncref_error *err)
{
    time_t asked = time(NULL);
    struct ncref_item *answer;
    request->action = "get a token";
    NCREF_TRY(ncref_login_request_json(settings, request, &answer, err));
    int64_t life_s;
    if (ncref_json_to_int64(ncref_json_member(answer, "expires_in"), &life_s) && life_s > 0 &&
        life_s < INT32_MAX)
        credentials->expires = asked + life_s;
    int status = ncref_credentials_set_token(credentials,
                                             ncref_json_member_text(answer, "access_token"), err);
    ncref_json_free(answer);
    return status;
}

static int require_members(const struct ncref_item *file, const char *const *names,
                           struct ncref_error *err)
{
    for (; *names; names++)
        if (!ncref_json_member_text(file, *names))
            return NCREF_FAIL(err, NCREF_EDENIED, "it has no %s", *names);
    return NC_NOERR;
}

static int log_in_user(const struct ncref_settings *settings, const struct ncref_item *file,
                       struct ncref_credentials *credentials, struct ncref_error *err)
{
    static const char *const fields[] = {"client_id", "client_secret", "refresh_token", NULL};
    NCREF_TRY(require_members(file, fields, err));
    const char *url = ncref_json_member_text(file, "token_uri");
    if (url && !ncref_url_is_private(url))
        return NCREF_FAIL(err, NCREF_EDENIED, "its token_uri is not https");
    struct ncref_login_request request = {
        .url = url ? url : TOKEN_URL, .advice = TRY_LOGIN " again", .method = "POST"};
    ncref_query_add(&request.form, "grant_type", "refresh_token");
    for (const char *const *field = fields; *field; field++)
        ncref_query_add(&request.form, *field, ncref_json_member_text(file, *field));
    return ask_for_token(settings, &request, credentials, err);
}

/* Cloud Storage takes a token that the account signed itself, so no request is needed. */
static int log_in_service_account(const struct ncref_item *file,
                                  struct ncref_credentials *credentials, struct ncref_error *err)
{
    static const char *const members[] = {"client_email", "private_key", "private_key_id", NULL};
    NCREF_TRY(require_members(file, members, err));
    const char *account = ncref_json_member_text(file, "client_email");
    time_t now = time(NULL);
    credentials->expires = now + JWT_LIFE_S;
    struct ncref_item *claims = ncref_json_pair("iss", ncref_json_new_string(account));
    claims = ncref_json_with(claims, "sub", ncref_json_new_string(account));
    claims = ncref_json_with(claims, "scope", ncref_json_new_string(SCOPE));
    claims = ncref_json_with(claims, "iat", ncref_json_new_int64(now));
    claims = ncref_json_with(claims, "exp", ncref_json_new_int64(credentials->expires));
    int status =
        ncref_jwt_sign(ncref_json_member_text(file, "private_key"),
                       ncref_json_member_text(file, "private_key_id"), claims, credentials, err);
    ncref_json_free(claims);
    return status;
}

static int use_file(const struct ncref_settings *settings, const struct ncref_buf *text,
                    struct ncref_credentials *credentials, struct ncref_error *err)
{
    struct ncref_item *file = ncref_parse_secret_json(text);
    const char *type = ncref_json_member_text(file, "type");
    int status;
    if (type && strcmp(type, "authorized_user") == 0)
        status = log_in_user(settings, file, credentials, err);
    else if (type && strcmp(type, "service_account") == 0)
        status = log_in_service_account(file, credentials, err);
    else
        status = NCREF_FAIL(err, NCREF_EDENIED,
                            "it is not JSON of the type authorized_user or service_account; for "
                            "other types, set GCS_OAUTH_TOKEN");
    if (status != NC_NOERR)
        ncref_error_prefix(err, "the file of Google's application default credentials");
    ncref_json_free(file);
    return status;
}

static int ask_instance(const struct ncref_settings *settings, const char *address,
                        struct ncref_credentials *credentials, struct ncref_error *err)
{
    struct ncref_login_request request = {
        .issuer = NCREF_ISSUER_METADATA,
        .url = address,
        .path = "/computeMetadata/v1/instance/service-accounts/default/token",
        .advice = "give the instance an account, or " TRY_LOGIN,
        .header_name = "metadata-flavor",
        .header_value = "Google"};
    int status = ask_for_token(settings, &request, credentials, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "this instance's Google account");
    return status;
}

static int fetch(const struct ncref_settings *settings, const char *name,
                 struct ncref_credentials *credentials, struct ncref_error *err)
{
    const char *named = ncref_env("GOOGLE_APPLICATION_CREDENTIALS");
    const char *folder = ncref_env("CLOUDSDK_CONFIG");
    char *usual = ncref_format("%s/" FILE_NAME, folder ? folder : "~/.config/gcloud");
    struct ncref_buf text = {.failed = !usual};
    bool has_file = usual && ncref_read_user_file(named ? named : usual, NULL, &text);
    int status = text.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
    if (has_file)
        status = use_file(settings, &text, credentials, err);
    ncref_buf_reset(&text);
    free(usual);
    if (has_file || status != NC_NOERR)
        return status;
    if (named) /* not quoted, since people put the file's content there by mistake */
        return NCREF_FAIL(err, NCREF_EDENIED,
                          "GOOGLE_APPLICATION_CREDENTIALS names no file that can be read");
    const char *address = ncref_instance_address(&ncref_gce_instance);
    if (address && name[0])
        return ask_instance(settings, address, credentials, err);
    return NCREF_FAIL(err, NCREF_EDENIED, "no credentials were sent; %s",
                      address ? NCREF_TRY_INSTANCE_BUCKETS : TRY_CREDENTIALS);
}

const struct ncref_provider ncref_google_provider = {.fetch = fetch};
