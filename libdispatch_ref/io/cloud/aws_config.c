#include "io/cloud/aws_config.h"

#include "base/checked.h"
#include "base/map.h"
#include "base/rcfile.h"
#include "io/user.h"

#include <stdlib.h>
#include <string.h>

/* Each key repeats its section's name and its parent's, so one that no profile has is cut short. */
#define MOST_NAME_BYTES 512

/* Both files' settings, as "SECTION\nKEY" to value. A section is "profile NAME" or "services NAME",
 * and an indented key under "s3 =" is "s3.KEY". The config file's "aws_..." are "config.aws_...",
 * since they rank apart from those of the credentials file. */
struct files {
    struct ncref_map values;
    char *section; /* of the chosen profile */
    bool failed;
};

static void store(struct files *files, const char *name, struct ncref_slice value)
{
    struct ncref_map_entry *entry = name ? ncref_map_add(&files->values, name, strlen(name)) : NULL;
    if (entry) {
        free(entry->value);
        entry->value = strndup(value.start, value.size);
    }
    files->failed |= !entry || !entry->value;
}

static char *section_name(struct ncref_slice line, bool is_config)
{
    struct ncref_slice rest = {line.start + 1, ncref_min(line.size - 1, MOST_NAME_BYTES)};
    struct ncref_slice name = ncref_slice_trimmed(ncref_slice_take(&rest, ']'));
    struct ncref_slice kind = ncref_slice_of("profile");
    if (is_config && memchr(name.start, ' ', name.size))
        kind = ncref_slice_take(&name, ' ');
    name = ncref_slice_trimmed(name);
    if (name.size >= 2 && (name.start[0] == '"' || name.start[0] == '\''))
        name = (struct ncref_slice){name.start + 1, name.size - 2};
    return ncref_format("%.*s %.*s", NCREF_SLICE_ARGS(kind), NCREF_SLICE_ARGS(name));
}

static void add_setting(struct files *files, const char *section, struct ncref_slice parent,
                        struct ncref_slice key, struct ncref_slice value)
{
    char *name = ncref_format("%s\n%.*s%s%.*s", section, NCREF_SLICE_ARGS(parent),
                              parent.size ? "." : "", NCREF_SLICE_ARGS(key));
    for (char *c = name ? strchr(name, '\n') : NULL; c && *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    store(files, name, value);
    free(name);
}

/* The first '=' or ':' ends the key. */
static struct ncref_slice take_key(struct ncref_slice *line)
{
    struct ncref_slice rest = *line;
    struct ncref_slice start = ncref_slice_take(&rest, '=');
    char separator = memchr(start.start, ':', start.size) ? ':' : '=';
    return ncref_slice_trimmed(ncref_slice_take(line, separator));
}

static void parse(struct files *files, struct ncref_slice text, bool is_config)
{
    const struct ncref_slice nothing = ncref_slice_of("");
    struct ncref_slice parent = nothing;
    ptrdiff_t parent_indent = 0;
    char *section = NULL;
    while (text.size > 0) {
        struct ncref_slice raw = ncref_slice_take(&text, '\n');
        struct ncref_slice line = ncref_slice_trimmed(raw);
        if (line.size == 0 || line.start[0] == '#' || line.start[0] == ';')
            continue;
        ptrdiff_t indent = line.start - raw.start;
        if (indent <= parent_indent || line.start[0] == '[')
            parent = nothing;
        if (line.start[0] == '[') {
            free(section);
            section = section_name(line, is_config);
            store(files, section, nothing);
        } else if (section) {
            struct ncref_slice key = take_key(&line);
            struct ncref_slice value = ncref_slice_trimmed(line);
            bool ranks_apart = is_config && !parent.size && ncref_slice_starts_with(key, "aws_");
            if (value.size > 0) {
                add_setting(files, section, ranks_apart ? ncref_slice_of("config") : parent, key,
                            value);
            } else if (parent.size == 0) {
                parent = (struct ncref_slice){key.start, ncref_min(key.size, MOST_NAME_BYTES)};
                parent_indent = indent;
            }
        }
    }
    free(section);
}

static void add_file(struct files *files, const char *variable, const char *usual, bool is_config)
{
    struct ncref_buf text = {0};
    if (ncref_read_user_file(ncref_env(variable), usual, &text))
        parse(files, (struct ncref_slice){text.data, text.size}, is_config);
    files->failed |= text.failed;
    ncref_buf_reset(&text);
}

static const char *value_in(struct files *files, const char *kind, const char *section,
                            const char *key)
{
    char *name = ncref_format("%s%s\n%s", kind, section, key);
    const char *value = name ? ncref_map_get(&files->values, name) : NULL;
    files->failed |= !name;
    free(name);
    return value;
}

static const char *value_of(struct files *files, const char *key)
{
    return value_in(files, "", files->section, key);
}

static char *copy(struct files *files, const char *text)
{
    char *copied = text ? strdup(text) : NULL;
    files->failed |= text && !copied;
    return copied;
}

static bool ignores_endpoints(struct files *files)
{
    if (ncref_env("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"))
        return ncref_env_is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
    const char *value = value_of(files, "ignore_configured_endpoint_urls");
    return value && ncref_slice_is(ncref_slice_of(value), "true");
}

/* Going on without a section that is named would reach a bucket of the same name on AWS itself. */
static int require_section(struct files *files, const char *kind, const char *name,
                           const char *advice, struct ncref_error *err)
{
    char *section = ncref_format("%s %s", kind, name);
    bool is_there = section && ncref_map_get(&files->values, section);
    files->failed |= !section;
    free(section);
    if (is_there)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EDENIED,
                      "the AWS %s \"%s\" is in neither ~/.aws/config nor ~/.aws/credentials; %s",
                      kind, name, advice);
}

static int find_endpoint(struct files *files, struct ncref_aws_config *config,
                         struct ncref_error *err)
{
    if (ignores_endpoints(files))
        return NC_NOERR;
    const char *endpoint = ncref_env_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    const char *services = value_of(files, "services");
    if (!endpoint && services) {
        NCREF_TRY(require_section(files, "services", services, "check the profile", err));
        endpoint = value_in(files, "services ", services, "s3.endpoint_url");
    }
    if (!endpoint)
        endpoint = value_of(files, "endpoint_url");
    if (!endpoint) /* where a plugin of the AWS command has it */
        endpoint = value_of(files, "s3.endpoint_url");
    config->endpoint = copy(files, endpoint);
    return NC_NOERR;
}

struct keys {
    const char *id;
    const char *secret;
    const char *legacy_token;
    const char *token;
};

static int take_keys(struct files *files, const struct keys *keys, struct ncref_aws_config *config,
                     struct ncref_error *err)
{
    if (!keys->id || !keys->secret)
        return NCREF_FAIL(err, NCREF_EDENIED,
                          "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or their settings in the "
                          "profile, go together, and only one is set");
    config->key_id = copy(files, keys->id);
    config->secret = copy(files, keys->secret);
    config->token = copy(files, keys->legacy_token ? keys->legacy_token : keys->token);
    return NC_NOERR;
}

/* The order is botocore's. Keys that it would pass over for a role or a login are someone else's,
 * and are not used. A command beside SSO or a web identity is there to fetch those same keys. */
static int find_profile_keys(struct files *files, bool is_chosen, struct ncref_aws_config *config,
                             struct ncref_error *err)
{
    bool has_role = value_of(files, "role_arn");
    config->needs_aws_tool = has_role || value_of(files, "sso_role_name") ||
                             value_of(files, "sso_account_id") ||
                             (!is_chosen && ncref_env("AWS_WEB_IDENTITY_TOKEN_FILE"));
    struct keys keys = {
        value_of(files, "aws_access_key_id"), value_of(files, "aws_secret_access_key"),
        value_of(files, "aws_security_token"), value_of(files, "aws_session_token")};
    if (!config->needs_aws_tool && (keys.id || keys.secret))
        return take_keys(files, &keys, config, err);

    const char *command = value_of(files, "credential_process");
    if (command && !has_role)
        return ncref_aws_run_process(command, config, err);

    config->needs_aws_tool |= value_of(files, "login_session") != NULL;
    keys = (struct keys){value_of(files, "config.aws_access_key_id"),
                         value_of(files, "config.aws_secret_access_key"),
                         value_of(files, "config.aws_security_token"),
                         value_of(files, "config.aws_session_token")};
    if (!config->needs_aws_tool && (keys.id || keys.secret))
        return take_keys(files, &keys, config, err);
    return NC_NOERR;
}

static int find_access(struct files *files, const char *profile, bool is_chosen,
                       struct ncref_aws_config *config, struct ncref_error *err)
{
    bool is_anonymous = strcmp(profile, "no") == 0 || strcmp(profile, "none") == 0; /* netCDF-C's */
    if (!is_anonymous && strcmp(profile, "default") != 0)
        NCREF_TRY(require_section(files, "profile", profile,
                                  "check AWS_DEFAULT_PROFILE, AWS_PROFILE and AWS.PROFILE", err));
    NCREF_TRY(find_endpoint(files, config, err));
    config->has_address = !files->failed;
    if (ncref_env_is_on("AWS_NO_SIGN_REQUEST") || ncref_env_is_on("AWS_SKIP_SIGNATURE"))
        return NC_NOERR;
    struct keys keys = {ncref_env("AWS_ACCESS_KEY_ID"), ncref_env("AWS_SECRET_ACCESS_KEY"),
                        ncref_env("AWS_SECURITY_TOKEN"), ncref_env("AWS_SESSION_TOKEN")};
    if (!is_chosen && (keys.id || keys.secret))
        return take_keys(files, &keys, config, err);
    return is_anonymous ? NC_NOERR : find_profile_keys(files, is_chosen, config, err);
}

static const char *find_ca_bundle(struct files *files)
{
    const char *path = ncref_env("AWS_CA_BUNDLE");
    if (path)
        return path;
    path = value_of(files, "ca_bundle");
    const char *kept = path ? ncref_text_keep(path) : NULL;
    files->failed |= path && !kept;
    return kept;
}

int ncref_aws_config_load(const char *profile, struct ncref_aws_config *config,
                          struct ncref_error *err)
{
    bool is_chosen = profile[0] != '\0';
    if (!is_chosen)
        profile = ncref_env_either("AWS_DEFAULT_PROFILE", "AWS_PROFILE");
    if (!profile)
        profile = ncref_rc_get("AWS.PROFILE", NULL);
    if (!profile)
        profile = "default";
    struct files files = {.section = ncref_format("profile %s", profile)};
    if (!files.section)
        return NCREF_FAIL_MEMORY(err);
    add_file(&files, "AWS_CONFIG_FILE", ".aws/config", true);
    add_file(&files, "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", false);

    const char *region = ncref_env_either("AWS_REGION", "AWS_DEFAULT_REGION");
    if (!region)
        region = ncref_rc_get("AWS.REGION", NULL);
    config->region = copy(&files, region ? region : value_of(&files, "region"));
    config->ca_bundle = find_ca_bundle(&files);
    int status = find_access(&files, profile, is_chosen, config, err);
    if (files.failed)
        status = NCREF_FAIL_MEMORY(err);
    ncref_map_reset(&files.values, free);
    free(files.section);
    return status;
}

void ncref_aws_config_reset(struct ncref_aws_config *config)
{
    free(config->key_id);
    free(config->secret);
    free(config->token);
    free(config->region);
    free(config->endpoint);
    *config = (struct ncref_aws_config){0};
}
