/* The providers, and what the name of each one's login means. */
#ifndef NCREF_IO_LOGIN_PROVIDERS_H
#define NCREF_IO_LOGIN_PROVIDERS_H

#include "io/login/login.h"

/* The name is a profile that was chosen for a bucket, which beats keys in the environment, or ""
 * for the usual choice. Where the first sets `needs_instance`, the second goes on to ask the
 * instance. */
extern const struct ncref_provider ncref_aws_provider;
extern const struct ncref_provider ncref_aws_instance_provider;

/* The name is the URL of an archive's s3credentials. */
extern const struct ncref_provider ncref_earthdata_provider;
/* That URL for one of NASA's buckets on AWS, or null. */
const char *ncref_earthdata_keys_url(struct ncref_slice bucket);
#define NCREF_EARTHDATA_REGION "us-west-2"

/* Application default credentials. Without a file, it asks the instance unless the name is "". */
extern const struct ncref_provider ncref_google_provider;

/* The name is "ACCOUNT/CONTAINER", and the token a shared access signature. */
extern const struct ncref_provider ncref_planetary_provider;

#define NCREF_TRY_AZURE_SIGNATURE                                                                  \
    "no signature was sent; set AZURE_STORAGE_SAS_TOKEN and AZURE_STORAGE_ACCOUNT_NAME"

#endif
