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
    if (name.size >= 2 && name.start[0] == '"')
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

static void parse(struct files *files, struct ncref_slice text, bool is_config)
{
    const struct ncref_slice nothing = ncref_slice_of("");
    struct ncref_slice parent = nothing;
    char *section = NULL;
    while (text.size > 0) {
        struct ncref_slice raw = ncref_slice_take(&text, '\n');
        struct ncref_slice line = ncref_slice_trimmed(raw);
        if (line.size == 0 || line.start[0] == '#' || line.start[0] == ';')
            continue;
        if (line.start == raw.start || line.start[0] == '[')
            parent = nothing;
        if (line.start[0] == '[') {
            free(section);
            section = section_name(line, is_config);
            store(files, section, nothing);
        } else if (section) {
            struct ncref_slice key = ncref_slice_trimmed(ncref_slice_take(&line, '='));
            struct ncref_slice value = ncref_slice_trimmed(line);
            bool ranks_apart = is_config && !parent.size && ncref_slice_starts_with(key, "aws_");
            if (value.size > 0)
                add_setting(files, section, ranks_apart ? ncref_slice_of("config") : parent, key,
                            value);
            else
                parent = (struct ncref_slice){key.start, ncref_min(key.size, MOST_NAME_BYTES)};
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

static const char *find_endpoint(struct files *files)
{
    if (ncref_env_is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"))
        return NULL;
    const char *endpoint = ncref_env_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    const char *services = value_of(files, "services");
    if (!endpoint && services)
        endpoint = value_in(files, "services ", services, "s3.endpoint_url");
    if (!endpoint)
        endpoint = value_of(files, "s3.endpoint_url");
    return endpoint ? endpoint : value_of(files, "endpoint_url");
}

static int take_keys(struct files *files, const char *const keys[3],
                     struct ncref_aws_config *config, struct ncref_error *err)
{
    if (!keys[0] || !keys[1])
        return NCREF_FAIL(err, NCREF_EDENIED,
                          "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or their settings in the "
                          "profile, go together, and only one is set");
    config->key_id = copy(files, keys[0]);
    config->secret = copy(files, keys[1]);
    config->token = copy(files, keys[2]);
    return NC_NOERR;
}

static int find_keys(struct files *files, const char *profile, bool is_chosen,
                     struct ncref_aws_config *config, struct ncref_error *err)
{
    if (ncref_env_is_on("AWS_NO_SIGN_REQUEST") || ncref_env_is_on("AWS_SKIP_SIGNATURE"))
        return NC_NOERR;
    const char *from_env[] = {ncref_env("AWS_ACCESS_KEY_ID"), ncref_env("AWS_SECRET_ACCESS_KEY"),
                              ncref_env("AWS_SESSION_TOKEN")};
    if (!is_chosen && (from_env[0] || from_env[1]))
        return take_keys(files, from_env, config, err);
    if (strcmp(profile, "no") == 0 || strcmp(profile, "none") == 0) /* netCDF-C's words */
        return NC_NOERR;
    if (!ncref_map_get(&files->values, files->section) && strcmp(profile, "default") != 0)
        return NCREF_FAIL(err, NCREF_EDENIED,
                          "the AWS profile \"%s\" is in neither ~/.aws/config nor "
                          "~/.aws/credentials; check AWS_PROFILE and AWS.PROFILE",
                          profile);

    const char *from_files[] = {value_of(files, "aws_access_key_id"),
                                value_of(files, "aws_secret_access_key"),
                                value_of(files, "aws_session_token")};
    if (from_files[0] || from_files[1])
        return take_keys(files, from_files, config, err);
    const char *command = value_of(files, "credential_process");
    if (command)
        return ncref_aws_run_process(command, config, err);
    const char *from_config[] = {value_of(files, "config.aws_access_key_id"),
                                 value_of(files, "config.aws_secret_access_key"),
                                 value_of(files, "config.aws_session_token")};
    if (from_config[0] || from_config[1])
        return take_keys(files, from_config, config, err);
    config->needs_aws_tool = value_of(files, "role_arn") || value_of(files, "sso_role_name");
    return NC_NOERR;
}

int ncref_aws_config_load(const char *profile, struct ncref_aws_config *config,
                          struct ncref_error *err)
{
    bool is_chosen = profile[0] != '\0';
    if (!is_chosen)
        profile = ncref_env_either("AWS_PROFILE", "AWS_DEFAULT_PROFILE");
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
    config->endpoint = copy(&files, find_endpoint(&files));
    int status = find_keys(&files, profile, is_chosen, config, err);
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
