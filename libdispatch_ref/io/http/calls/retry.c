#include "io/http/calls/retry.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/thread.h"
#include "io/http/calls/call.h"
#include "io/http/wire/options.h"

#include <inttypes.h>

#define SECOND_US ((uint64_t)1000000)
#define FIRST_BACKOFF_US ((uint64_t)40000)
#define LONGEST_BACKOFF_US (5 * SECOND_US)
#define READ_TIMEOUT_US (3 * SECOND_US)
#define WRITE_TIMEOUT_US (20 * SECOND_US) /* the kernel may still hold megabytes of the body */
#define ONLY_TRY_TIMEOUT_US (20 * SECOND_US)
#define FIRST_CONTACT_TIMEOUT_US (8 * SECOND_US) /* outlasts one dead name server */
#define UNREACHED_BUDGET_US SECOND_US

static uint64_t budget_us(const struct ncref_call *call)
{
    uint64_t allowed_us = ncref_min(call->settings->retry_seconds, INT32_MAX) * SECOND_US;
    if (ncref_call_has_one_attempt(call))
        return 0;
    return call->host->pace.was_reached ? allowed_us : ncref_min(allowed_us, UNREACHED_BUDGET_US);
}

/* A lost request is soon sent again. The timeout then doubles, and the last attempt gets all the
 * time that is left, so that a server that is only slow gets through. */
static uint64_t timeout_us(const struct ncref_call *call, bool is_connected, uint64_t started_us)
{
    if (!is_connected) {
        long chosen_s = ncref_rc_number("HTTP.CONNECTTIMEOUT", call->host->origin.name);
        if (chosen_s > 0)
            return (uint64_t)chosen_s * SECOND_US;
        if (!call->host->pace.was_reached)
            return call->retry.stalls == 0 ? FIRST_CONTACT_TIMEOUT_US : READ_TIMEOUT_US;
    }
    uint64_t budget = budget_us(call);
    uint64_t least = call->method && is_connected ? WRITE_TIMEOUT_US : READ_TIMEOUT_US;
    if (budget == 0)
        least = ONLY_TRY_TIMEOUT_US;
    least = ncref_max(least, 3 * call->host->pace.slowest_reply_us);
    if (call->retry.stalls == 0 || !is_connected)
        return least;

    uint64_t timeout = least << ncref_min(call->retry.stalls, 16);
    uint64_t failing_us = started_us - ncref_min(started_us, call->retry.failing_since_us);
    uint64_t left = budget - ncref_min(budget, failing_us);
    return 3 * timeout > left ? ncref_max(left, least) : timeout;
}

bool ncref_retry_is_stalled(struct ncref_call *call, const struct ncref_attempt *attempt,
                            uint64_t silent_us)
{
    bool is_stalled = silent_us >= timeout_us(call, attempt->is_connected, attempt->started_us);
    call->retry.stalls += is_stalled;
    return is_stalled;
}

bool ncref_retry_at_other_address(struct ncref_call *call, const struct ncref_attempt *attempt,
                                  bool is_permanent)
{
    struct ncref_addresses *addresses = &call->host->addresses;
    if (call->host->origin.may_use_proxy || attempt->was_barred)
        return false;
    /* A server that is only slow is silent at every address. So a call blames just one for that,
     * and then waits longer. */
    bool is_silent_here =
        ncref_attempt_was_broken_off(attempt) &&
        (call->retry.stalls == 1 || ncref_address_is_avoided(addresses, &attempt->peer));
    if (attempt->is_connected && !is_silent_here)
        return false;
    if (is_permanent)
        call->host->habits.address_failure = *call->err;
    return ncref_address_avoid(addresses, &attempt->peer,
                               is_permanent ? NCREF_ADDRESS_USELESS : NCREF_ADDRESS_SILENT) &&
           call->retry.changes_of_address++ <= addresses->known.count;
}

void ncref_retry_note_start(struct ncref_call *call, uint64_t now_us)
{
    if (call->retry.failures > 0 && call->retry.due_us != 0 &&
        call->host->limit.last_success_us > call->retry.due_us)
        call->retry.failing_since_us += now_us - ncref_min(call->retry.due_us, now_us);
    call->retry.due_us = 0;
    call->retry.was_sent = true;
}

/* Between half and all of a doubling delay. The clock's low bits are random enough for that. */
static uint64_t backoff_us(const struct ncref_call *call, uint64_t now_us)
{
    uint64_t most =
        ncref_min(FIRST_BACKOFF_US << ncref_min(call->retry.failures - 1, 16), LONGEST_BACKOFF_US);
    uint64_t noise = ((now_us ^ (uintptr_t)call) * 0x9E3779B97F4A7C15U) >> 32;
    return most / 2 + noise % (most / 2);
}

static void explain_giving_up(struct ncref_call *call, uint64_t retry_after_s, uint64_t failing_us)
{
    /* A certificate that is not trusted says more than another address that does not answer. */
    if (!call->host->pace.was_reached && call->host->habits.address_failure.code != NC_NOERR) {
        *call->err = call->host->habits.address_failure;
        return;
    }
    if (ncref_call_has_one_attempt(call))
        return;
    if (!call->host->pace.was_reached)
        ncref_call_explain(call, "; check that %s is up, and the proxy settings",
                           call->host->origin.name);
    else if (retry_after_s > 0)
        ncref_call_explain(call,
                           "; the server asks for a wait of %" PRIu64
                           " s; try later, or raise NCREF_RETRY_SECONDS",
                           retry_after_s);
    else
        ncref_call_explain(call,
                           "; gave up after %u attempt%s in %" PRIu64
                           " s; try later, or raise NCREF_RETRY_SECONDS",
                           call->retry.failures, call->retry.failures == 1 ? "" : "s",
                           failing_us / SECOND_US);
}

void ncref_retry_heed_quota(const struct ncref_call *call, const struct ncref_quota *quota)
{
    uint64_t wait_s = ncref_quota_wait_s(quota);
    /* With a longer wait the next request goes out, and its refusal tells the user how long. */
    if (wait_s == 0 || wait_s > call->settings->retry_seconds)
        return;
    ncref_log(NCREF_LOG_INFO, "%s allows no more requests for %" PRIu64 " s",
              call->host->origin.name, wait_s);
    ncref_limit_pause(&call->host->limit, ncref_now_us() + wait_s * SECOND_US);
}

bool ncref_retry_schedule(struct ncref_call *call, uint64_t retry_after_s, uint64_t now_us)
{
    if (call->retry.failures++ == 0)
        call->retry.failing_since_us = now_us;
    uint64_t failing_us = now_us - call->retry.failing_since_us;
    uint64_t asked_us = retry_after_s * SECOND_US;
    uint64_t budget = budget_us(call);
    if (failing_us >= budget || asked_us > budget - failing_us) {
        explain_giving_up(call, retry_after_s, failing_us);
        return false;
    }
    uint64_t delay_us = ncref_min(asked_us + backoff_us(call, now_us), budget - failing_us);
    call->retry.due_us = now_us + delay_us;
    if (asked_us > 0)
        ncref_limit_pause(&call->host->limit, now_us + asked_us);
    ncref_stats_add(NCREF_COUNT_RETRIES, 1);
    if (ncref_log_enabled(NCREF_LOG_INFO))
        ncref_log(NCREF_LOG_INFO, "%s: %s; trying again in %" PRIu64 " ms",
                  ncref_call_subject(call).text, call->err->text, delay_us / 1000);
    return true;
}

bool ncref_retry_shows_host_down(const struct ncref_call *call)
{
    const struct ncref_limit *limit = &call->host->limit;
    return !ncref_call_has_one_attempt(call) &&
           (!call->host->pace.was_reached ||
            (limit->ceiling == 1 && call->retry.failures > 1 &&
             limit->last_success_us < call->retry.failing_since_us));
}
