/* Keeps each AWS profile's configuration loaded and its keys fresh. Loading may run a command, so
 * it has a thread of its own. These functions are for the network thread. */
#ifndef NCREF_IO_CLOUD_AWS_PROFILE_H
#define NCREF_IO_CLOUD_AWS_PROFILE_H

#include "io/cloud/aws_config.h"
#include "io/http/service.h"

struct ncref_aws_profile;

/* See ncref_aws_config_load for the name. Null without memory. Profiles are never freed. */
struct ncref_aws_profile *ncref_aws_profile_named(struct ncref_slice name);

/* Whether the call can go ahead with the profile, or must wait for it. */
enum ncref_addressing ncref_aws_profile_prepare(struct ncref_aws_profile *profile,
                                                const struct ncref_call *call);
/* The latest configuration, until the next of these calls. Renews keys that will soon expire. */
const struct ncref_aws_config *ncref_aws_profile_config(struct ncref_aws_profile *profile);
/* Why its keys could not be had, for as long as the configuration lasts; or null. */
const char *ncref_aws_profile_failure(const struct ncref_aws_profile *profile);

/* Has it loaded again before its next use, unless that was done after `since_us`. */
void ncref_aws_profile_expire(struct ncref_aws_profile *profile, uint64_t since_us);

#endif
