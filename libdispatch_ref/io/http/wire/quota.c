/* Servers use three spellings:
 *
 *   RateLimit: "burst";r=0;t=30, "daily";r=900;t=7000
 *   RateLimit: limit=100, remaining=0, reset=30
 *   RateLimit-Remaining: 0   and   RateLimit-Reset: 30,   often after "X-"
 */
#include "io/http/wire/quota.h"

#include "base/checked.h"

#include <time.h>

/* A larger reset is a time since 1970, and a thousand times larger it is one in milliseconds. */
#define LONGEST_WAIT_S ((uint64_t)1000000000)

/* Rounds a fraction up. */
static bool parse_amount(struct ncref_slice text, uint64_t *amount)
{
    uint64_t fraction = 0;
    text = ncref_slice_trimmed(text);
    if (!ncref_slice_to_number(ncref_slice_take(&text, '.'), amount))
        return false;
    *amount += ncref_slice_to_number(text, &fraction) && fraction > 0;
    return true;
}

static uint64_t seconds_until(uint64_t reset)
{
    if (reset <= LONGEST_WAIT_S)
        return reset;
    uint64_t then = reset > 1000 * LONGEST_WAIT_S ? ncref_ceil_div(reset, 1000) : reset;
    uint64_t now = (uint64_t)time(NULL);
    return then > now ? ncref_min(then - now, LONGEST_WAIT_S) : 0;
}

static void add_parameter(struct ncref_quota *quota, struct ncref_slice name,
                          struct ncref_slice value)
{
    uint64_t amount;
    if (!parse_amount(value, &amount))
        return;
    if (ncref_slice_is(name, "r") || ncref_slice_is(name, "remaining"))
        quota->is_used_up = amount == 0;
    else if (ncref_slice_is(name, "t") || ncref_slice_is(name, "reset"))
        quota->renewed_in_s = seconds_until(amount);
}

/* Of several policies, the one with the longest wait counts. */
static void add_list(struct ncref_quota *quota, struct ncref_slice list)
{
    while (list.size > 0) {
        struct ncref_slice parameters = ncref_slice_take(&list, ',');
        struct ncref_slice first = ncref_slice_trimmed(ncref_slice_take(&parameters, ';'));
        if (parameters.size == 0) {
            struct ncref_slice name = ncref_slice_take(&first, '=');
            add_parameter(quota, name, first);
        }
        struct ncref_quota policy = {0};
        while (parameters.size > 0) {
            struct ncref_slice value = ncref_slice_trimmed(ncref_slice_take(&parameters, ';'));
            struct ncref_slice name = ncref_slice_take(&value, '=');
            add_parameter(&policy, name, value);
        }
        if (ncref_quota_wait_s(&policy) > ncref_quota_wait_s(quota))
            *quota = policy;
    }
}

void ncref_quota_add_field(struct ncref_quota *quota, struct ncref_slice name,
                           struct ncref_slice value)
{
    struct ncref_slice word = ncref_slice_take(&name, '-');
    if (ncref_slice_is(word, "x"))
        word = ncref_slice_take(&name, '-');
    if (!ncref_slice_is(word, "ratelimit"))
        return;
    if (name.size > 0)
        add_parameter(quota, name, value);
    else
        add_list(quota, value);
}
