/* Where an AWS profile's settings and keys come from. */
#ifndef NCREF_IO_LOGIN_AWS_H
#define NCREF_IO_LOGIN_AWS_H

#include "base/map.h"
#include "base/settings.h"
#include "io/login/credentials.h"

/* The settings in ~/.aws/config and ~/.aws/credentials. Starts zeroed. */
struct ncref_aws_files {
    struct ncref_map values;
    bool failed; /* memory ran out, at any time since */
};

void ncref_aws_files_load(struct ncref_aws_files *files);
/* `kind` is "profile" or "services". An indented key under "s3 =" is "s3.KEY". The config file's
 * "aws_..." are of the kind "config profile", since those of the credentials file rank higher. A
 * null `key` gives "" if the section is there. */
const char *ncref_aws_files_get(struct ncref_aws_files *files, const char *kind,
                                const char *section, const char *key);
void ncref_aws_files_reset(struct ncref_aws_files *files);

/* Each of the rest blocks, and sets the keys and their expiry only if it succeeds. */

int ncref_aws_keys_from_process(const struct ncref_settings *settings, const char *command,
                                struct ncref_credentials *keys, struct ncref_error *err);

/* All but the first may be null. */
struct ncref_aws_role {
    const char *arn;
    const char *session_name;
    const char *external_id;
    const char *duration_s;
    const char *token_file; /* of a web identity */
    const char *sts_endpoint;
    const char *region;
    const char *ca_bundle;
};

/* Assumes the role with its web identity, or else with the `source` keys. */
int ncref_aws_keys_from_role(const struct ncref_settings *settings,
                             const struct ncref_aws_role *role,
                             const struct ncref_credentials *source, struct ncref_credentials *keys,
                             struct ncref_error *err);

bool ncref_aws_is_container(void);
int ncref_aws_keys_from_container(const struct ncref_settings *settings,
                                  struct ncref_credentials *keys, struct ncref_error *err);
/* `address` is from ncref_instance_address. */
int ncref_aws_keys_from_instance(const struct ncref_settings *settings, const char *address,
                                 struct ncref_credentials *keys, struct ncref_error *err);

#endif
