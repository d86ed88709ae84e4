/* An AWS profile's region, endpoint and keys, chosen as botocore chooses them. */
#include "base/rcfile.h"
#include "io/login/aws.h"
#include "io/login/providers.h"
#include "io/login/sigv4.h"
#include "io/user.h"

#define MOST_CHAINED_ROLES 32

struct search {
    struct ncref_aws_files files;
    const char *profile;
    bool may_ask_instance;
    const struct ncref_settings *settings;
    struct ncref_credentials *result;
    struct ncref_error *err;
};

static const char *setting(struct search *search, const char *profile, const char *key)
{
    return ncref_aws_files_get(&search->files, "profile", profile, key);
}

/* The variable if it is set, else the profile's setting. `variable` may be null. */
static const char *option(struct search *search, const char *variable, const char *profile,
                          const char *key)
{
    const char *value = variable ? ncref_env(variable) : NULL;
    return value ? value : setting(search, profile, key);
}

static const char *keep(struct search *search, const char *text)
{
    const char *kept = text ? ncref_text_keep(text) : NULL;
    search->files.failed |= text && !kept;
    return kept;
}

/* Going on without a section that is named would reach a bucket of the same name on AWS itself. */
static int require_section(struct search *search, const char *kind, const char *name,
                           const char *advice)
{
    if (ncref_aws_files_get(&search->files, kind, name, NULL))
        return NC_NOERR;
    return NCREF_FAIL(search->err, NCREF_EDENIED,
                      "the AWS %s \"%s\" is in neither ~/.aws/config nor ~/.aws/credentials; %s",
                      kind, name, advice);
}

/* `variable` and `key` are the service's own. The endpoint is null for AWS itself. */
static int find_endpoint(struct search *search, const char *variable, const char *key,
                         const char **endpoint)
{
    *endpoint = NULL;
    const char *ignores = option(search, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", search->profile,
                                 "ignore_configured_endpoint_urls");
    if (ncref_slice_is(ncref_slice_of(ignores), "true"))
        return NC_NOERR;
    *endpoint = ncref_env_either(variable, "AWS_ENDPOINT_URL");
    const char *services = setting(search, search->profile, "services");
    if (!*endpoint && services) {
        NCREF_TRY(require_section(search, "services", services, "check the profile"));
        *endpoint = ncref_aws_files_get(&search->files, "services", services, key);
    }
    if (!*endpoint)
        *endpoint = setting(search, search->profile, "endpoint_url");
    if (!*endpoint) /* where a plugin of the AWS command has it */
        *endpoint = setting(search, search->profile, key);
    return NC_NOERR;
}

static struct ncref_sigv4_keys keys_in_variables(void)
{
    return (struct ncref_sigv4_keys){
        .id = ncref_env("AWS_ACCESS_KEY_ID"),
        .secret = ncref_env("AWS_SECRET_ACCESS_KEY"),
        .token = ncref_env_either("AWS_SECURITY_TOKEN", "AWS_SESSION_TOKEN")};
}

/* `kind` tells the two files apart. */
static struct ncref_sigv4_keys keys_in_file(struct search *search, const char *kind,
                                            const char *profile)
{
    struct ncref_aws_files *files = &search->files;
    const char *token = ncref_aws_files_get(files, kind, profile, "aws_security_token");
    return (struct ncref_sigv4_keys){
        .id = ncref_aws_files_get(files, kind, profile, "aws_access_key_id"),
        .secret = ncref_aws_files_get(files, kind, profile, "aws_secret_access_key"),
        .token = token ? token : ncref_aws_files_get(files, kind, profile, "aws_session_token")};
}

static bool has_any(struct ncref_sigv4_keys written)
{
    return written.id || written.secret;
}

static int take_keys(struct search *search, struct ncref_sigv4_keys written,
                     struct ncref_credentials *keys)
{
    if (!written.id || !written.secret)
        return NCREF_FAIL(search->err, NCREF_EDENIED,
                          "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or their settings in the "
                          "profile, go together, and only one is set");
    return ncref_credentials_set_keys(keys, written.id, written.secret, written.token, search->err);
}

/* `source` is null for a web identity. */
static int ask_sts(struct search *search, struct ncref_aws_role *role,
                   const struct ncref_credentials *source, struct ncref_credentials *keys)
{
    role->region = search->result->region;
    role->ca_bundle = search->result->ca_bundle;
    NCREF_TRY(
        find_endpoint(search, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url", &role->sts_endpoint));
    return ncref_aws_keys_from_role(search->settings, role, source, keys, search->err);
}

/* The keys of a profile that has no source profile, if it has any. Keys that botocore would pass
 * over for SSO or a login are someone else's, and a command there is meant to fetch the right ones.
 */
static int find_own_keys(struct search *search, const char *profile, bool uses_variables,
                         struct ncref_credentials *keys)
{
    struct ncref_aws_role role = {
        .arn = option(search, uses_variables ? "AWS_ROLE_ARN" : NULL, profile, "role_arn"),
        .session_name = option(search, uses_variables ? "AWS_ROLE_SESSION_NAME" : NULL, profile,
                               "role_session_name"),
        .token_file = option(search, uses_variables ? "AWS_WEB_IDENTITY_TOKEN_FILE" : NULL, profile,
                             "web_identity_token_file")};
    if (role.token_file && !role.arn)
        return NCREF_FAIL(
            search->err, NCREF_EDENIED,
            "the web identity has no role; set AWS_ROLE_ARN or the profile's role_arn");
    if (role.token_file)
        return ask_sts(search, &role, NULL, keys);

    bool has_sso =
        setting(search, profile, "sso_role_name") || setting(search, profile, "sso_account_id");
    struct ncref_sigv4_keys written = keys_in_file(search, "profile", profile);
    if (!has_sso && has_any(written))
        return take_keys(search, written, keys);
    const char *command = setting(search, profile, "credential_process");
    if (command)
        return ncref_aws_keys_from_process(search->settings, command, keys, search->err);
    search->result->needs_aws_tool = has_sso || setting(search, profile, "login_session");
    written = keys_in_file(search, "config profile", profile);
    return !search->result->needs_aws_tool && has_any(written) ? take_keys(search, written, keys)
                                                               : NC_NOERR;
}

static int find_instance_keys(struct search *search, struct ncref_credentials *keys)
{
    const char *address = ncref_instance_address(&ncref_ec2_instance);
    if (address && search->may_ask_instance)
        return ncref_aws_keys_from_instance(search->settings, address, keys, search->err);
    search->result->needs_instance = address != NULL;
    return NC_NOERR;
}

static int find_named_source(struct search *search, const char *name,
                             struct ncref_credentials *keys)
{
    if (strcmp(name, "Environment") == 0)
        return has_any(keys_in_variables()) ? take_keys(search, keys_in_variables(), keys)
                                            : NC_NOERR;
    if (strcmp(name, "EcsContainer") == 0)
        return ncref_aws_is_container()
                   ? ncref_aws_keys_from_container(search->settings, keys, search->err)
                   : NC_NOERR;
    if (strcmp(name, "Ec2InstanceMetadata") == 0)
        return find_instance_keys(search, keys);
    return NCREF_FAIL(search->err, NCREF_EDENIED,
                      "the AWS credential_source \"%s\" is none of Environment, EcsContainer and "
                      "Ec2InstanceMetadata",
                      name);
}

static bool has_source(struct search *search, const char *profile)
{
    return setting(search, profile, "role_arn") &&
           !setting(search, profile, "web_identity_token_file");
}

static int fail_as_role(struct search *search, const char *profile, const char *problem)
{
    return NCREF_FAIL(search->err, NCREF_EDENIED, "the AWS profile \"%s\" has a role_arn, %s",
                      profile, problem);
}

static int assume_role(struct search *search, const char *profile, int depth,
                       struct ncref_credentials *keys);

/* A source that has both keys and a role gives its keys, so a profile can be its own source. */
static int find_source_keys(struct search *search, const char *profile, int depth,
                            struct ncref_credentials *keys)
{
    const char *source = setting(search, profile, "source_profile");
    const char *named_source = setting(search, profile, "credential_source");
    if (!source == !named_source)
        return fail_as_role(search, profile,
                            "and so needs either a source_profile or a credential_source");
    if (named_source)
        return find_named_source(search, named_source, keys);
    NCREF_TRY(require_section(search, "profile", source, "check source_profile"));
    if (!has_source(search, source) || has_any(keys_in_file(search, "profile", source)) ||
        has_any(keys_in_file(search, "config profile", source)))
        return find_own_keys(search, source, false, keys);
    if (depth == MOST_CHAINED_ROLES)
        return fail_as_role(search, profile, "and its source_profile leads in a circle");
    return assume_role(search, source, depth + 1, keys);
}

static int assume_role(struct search *search, const char *profile, int depth,
                       struct ncref_credentials *keys)
{
    if (setting(search, profile, "mfa_serial")) { /* ncref never prompts */
        search->result->needs_aws_tool = true;
        return NC_NOERR;
    }
    struct ncref_aws_role role = {.arn = setting(search, profile, "role_arn"),
                                  .session_name = setting(search, profile, "role_session_name"),
                                  .external_id = setting(search, profile, "external_id"),
                                  .duration_s = setting(search, profile, "duration_seconds")};
    struct ncref_credentials source = {0};
    int status = find_source_keys(search, profile, depth, &source);
    bool is_explained = search->result->needs_aws_tool || search->result->needs_instance;
    if (status == NC_NOERR && source.key_id)
        status = ask_sts(search, &role, &source, keys);
    else if (status == NC_NOERR && !is_explained)
        status = fail_as_role(search, profile, "but its source has no keys");
    ncref_credentials_reset(&source);
    return status;
}

static int find_keys(struct search *search, bool is_chosen, bool is_anonymous)
{
    struct ncref_credentials *keys = search->result;
    keys->is_unsigned =
        ncref_env_is_on("AWS_NO_SIGN_REQUEST") || ncref_env_is_on("AWS_SKIP_SIGNATURE");
    if (!keys->is_unsigned && !is_chosen && has_any(keys_in_variables()))
        return take_keys(search, keys_in_variables(), keys);
    keys->is_unsigned |= is_anonymous;
    if (keys->is_unsigned)
        return NC_NOERR;
    if (has_source(search, search->profile))
        return assume_role(search, search->profile, 0, keys);
    NCREF_TRY(find_own_keys(search, search->profile, !is_chosen, keys));
    if (keys->key_id || keys->needs_aws_tool)
        return NC_NOERR;
    return ncref_aws_is_container()
               ? ncref_aws_keys_from_container(search->settings, keys, search->err)
               : find_instance_keys(search, keys);
}

static int find_address(struct search *search, bool is_anonymous)
{
    struct ncref_credentials *result = search->result;
    if (!is_anonymous && strcmp(search->profile, "default") != 0)
        NCREF_TRY(require_section(search, "profile", search->profile,
                                  "check AWS_DEFAULT_PROFILE, AWS_PROFILE and AWS.PROFILE"));
    const char *region = ncref_env_either("AWS_REGION", "AWS_DEFAULT_REGION");
    if (!region)
        region = ncref_rc_get("AWS.REGION", NULL);
    result->region = keep(search, region ? region : setting(search, search->profile, "region"));
    result->ca_bundle = keep(search, option(search, "AWS_CA_BUNDLE", search->profile, "ca_bundle"));

    const char *endpoint;
    NCREF_TRY(find_endpoint(search, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url", &endpoint));
    result->endpoint = keep(search, endpoint);
    return search->files.failed ? NCREF_FAIL_MEMORY(search->err) : NC_NOERR;
}

static int load(const struct ncref_settings *settings, const char *name, bool may_ask_instance,
                struct ncref_credentials *credentials, struct ncref_error *err)
{
    struct search search = {.settings = settings,
                            .may_ask_instance = may_ask_instance,
                            .result = credentials,
                            .err = err};
    search.profile = name[0] ? name : ncref_env_either("AWS_DEFAULT_PROFILE", "AWS_PROFILE");
    if (!search.profile)
        search.profile = ncref_rc_get("AWS.PROFILE", NULL);
    if (!search.profile)
        search.profile = "default";
    ncref_aws_files_load(&search.files);
    /* These two names are netCDF-C's. */
    bool is_anonymous = strcmp(search.profile, "no") == 0 || strcmp(search.profile, "none") == 0;
    int status = find_address(&search, is_anonymous);
    credentials->lacks_address = status != NC_NOERR;
    if (status == NC_NOERR)
        status = find_keys(&search, name[0] != '\0', is_anonymous);
    if (search.files.failed)
        status = NCREF_FAIL_MEMORY(err);
    ncref_aws_files_reset(&search.files);
    return status;
}

static int fetch(const struct ncref_settings *settings, const char *name,
                 struct ncref_credentials *credentials, struct ncref_error *err)
{
    return load(settings, name, false, credentials, err);
}

static int fetch_with_instance(const struct ncref_settings *settings, const char *name,
                               struct ncref_credentials *credentials, struct ncref_error *err)
{
    NCREF_TRY(load(settings, name, true, credentials, err));
    if (!credentials->key_id)
        return NCREF_FAIL(err, NCREF_EDENIED, "the AWS profile no longer gives keys");
    return NC_NOERR;
}

const struct ncref_provider ncref_aws_provider = {.fetch = fetch, .may_answer_from_cache = true};
const struct ncref_provider ncref_aws_instance_provider = {.fetch = fetch_with_instance};
