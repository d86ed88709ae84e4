/* AWS's keys, region and endpoint, from the environment and the files of its own tools. */
#ifndef NCREF_IO_CLOUD_AWS_CONFIG_H
#define NCREF_IO_CLOUD_AWS_CONFIG_H

#include "base/error.h"

#include <stdbool.h>
#include <time.h>

/* Starts zeroed. Each string is its own, or null. */
struct ncref_aws_config {
    char *key_id; /* null for anonymous access */
    char *secret;
    char *token;
    time_t expires; /* or 0 */
    char *region;
    char *endpoint;
    const char *ca_bundle; /* lives as long as the process */
    bool needs_aws_tool;   /* the profile gets its keys by a login or by assuming a role */
    bool has_address;      /* the region and endpoint hold, even if the keys then failed to load */
};

/* May block. `profile` is one that was chosen for a bucket, which beats keys in the environment,
 * or "" for the usual choice. */
int ncref_aws_config_load(const char *profile, struct ncref_aws_config *config,
                          struct ncref_error *err);
void ncref_aws_config_reset(struct ncref_aws_config *config);

/* Runs a profile's credential_process and takes the keys that it prints. */
int ncref_aws_run_process(const char *command, struct ncref_aws_config *config,
                          struct ncref_error *err);

#endif
