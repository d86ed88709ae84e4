/* Whether, and for which buckets, an instance's metadata service may be asked. */
#include "base/checked.h"
#include "io/login/providers.h"
#include "io/user.h"

const struct ncref_instance_kind ncref_ec2_instance = {
    .off_variable = "AWS_EC2_METADATA_DISABLED",
    .address_variable = "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    .usual_address = "169.254.169.254",
    .marks = {{"/sys/class/dmi/id/sys_vendor", "Amazon EC2"}, {"/sys/hypervisor/uuid", "ec2"}},
};

const struct ncref_instance_kind ncref_gce_instance = {
    .off_variable = "NO_GCE_CHECK",
    .address_variable = "GCE_METADATA_HOST",
    .usual_address = "metadata.google.internal",
    .marks = {{"/sys/class/dmi/id/product_name", "Google"}},
};

static bool file_starts_with(const char *path, const char *start)
{
    struct ncref_buf text = {0};
    bool does = path && ncref_read_user_file(path, NULL, &text) &&
                ncref_slice_starts_with((struct ncref_slice){text.data, text.size}, start);
    ncref_buf_reset(&text);
    return does;
}

const char *ncref_instance_address(const struct ncref_instance_kind *kind)
{
    const char *off = ncref_env(kind->off_variable);
    if (off && !ncref_slice_is(ncref_slice_of(off), "false"))
        return NULL;
    const char *address = ncref_env(kind->address_variable);
    for (size_t i = 0; !address && i < NCREF_COUNT_OF(kind->marks); i++)
        if (file_starts_with(kind->marks[i].path, kind->marks[i].start))
            address = kind->usual_address;
    return address;
}

bool ncref_instance_may_serve(const struct ncref_call *call)
{
    struct ncref_url url = ncref_url_split(call->location);
    const char *listed = call->settings->instance_buckets;
    return ncref_slice_is_among(ncref_slice_of("*"), listed) ||
           ncref_slice_is_among(url.host, listed) || ncref_typed_fragment(&url) != NULL;
}
