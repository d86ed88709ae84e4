/* The places outside its files where an AWS profile gets keys. Each function blocks, and sets the
 * keys and their expiry only if it succeeds. */
#ifndef NCREF_IO_LOGIN_AWS_KEYS_H
#define NCREF_IO_LOGIN_AWS_KEYS_H

#include "base/settings.h"
#include "io/login/credentials.h"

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
