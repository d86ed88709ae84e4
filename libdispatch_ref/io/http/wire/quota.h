/* What a reply's RateLimit headers say of the requests that the host still allows. */
#ifndef NCREF_IO_HTTP_WIRE_QUOTA_H
#define NCREF_IO_HTTP_WIRE_QUOTA_H

#include "io/slice.h"

#include <stdint.h>

/* Starts zeroed. */
struct ncref_quota {
    bool is_used_up;
    uint64_t renewed_in_s;
};

/* Takes in any header field, and ignores those that are not about a quota. */
void ncref_quota_add_field(struct ncref_quota *quota, struct ncref_slice name,
                           struct ncref_slice value);

/* The seconds until the host takes requests again, or 0. */
static inline uint64_t ncref_quota_wait_s(const struct ncref_quota *quota)
{
    return quota->is_used_up ? quota->renewed_in_s : 0;
}

#endif
