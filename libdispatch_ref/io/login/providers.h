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

/* How to tell that this machine is a cloud's instance, whose metadata service may be asked for
 * credentials. Elsewhere its address leads nowhere, or to someone else's server. */
struct ncref_instance_kind {
    const char *off_variable;
    const char *address_variable;
    const char *usual_address;
    struct {
        const char *path; /* of a file in which the machine says what it is, or null */
        const char *start;
    } marks[2];
};

extern const struct ncref_instance_kind ncref_ec2_instance;
extern const struct ncref_instance_kind ncref_gce_instance;

/* The service's address, perhaps without a scheme, or null if it may not be asked. May block. */
const char *ncref_instance_address(const struct ncref_instance_kind *kind);

/* Whether the user named the call's bucket. One that only a set names is no reason to ask the
 * service. */
bool ncref_instance_may_serve(const struct ncref_call *call);
#define NCREF_TRY_INSTANCE_BUCKETS                                                                 \
    "this instance's own role is used only for buckets that you type or list in "                  \
    "NCREF_INSTANCE_BUCKETS"

#endif
