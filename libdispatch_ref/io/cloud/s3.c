/* s3:// locations: the bucket's profile and region, and when to sign. */
#include "base/checked.h"
#include "base/map.h"
#include "base/rcfile.h"
#include "base/thread.h"
#include "io/cloud/aws_profile.h"
#include "io/cloud/services.h"
#include "io/cloud/sigv4.h"
#include "io/http/exchange.h"
#include "io/http/host.h"
#include "io/http/inbox.h"
#include "io/http/network.h"
#include "io/user.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REGION_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/* A HEAD request for a bucket, whose reply names the region even if it is a refusal. */
struct inquiry {
    struct ncref_exchange exchange;
    struct bucket *bucket;
    char location[];
};

struct bucket {
    struct ncref_aws_profile *profile;
    const char *fragment;    /* that the choices came from, */
    unsigned generation;     /* and the environment */
    char region[40];         /* chosen for it or told by the server, else "" */
    bool refuses_keys;       /* it is public, and the user's keys are not good for it */
    struct inquiry *inquiry; /* that its calls wait for, or null, */
    pid_t inquirer_pid;      /* and the process that made it */
    uint64_t inquired_us;
};

/* In call->service_flags. */
enum {
    WAS_SIGNED = 1, /* its last attempt */
    CHANGED_REGION = 2,
    RELOADED_KEYS = 4,
    GOES_UNSIGNED = 8,
    INSISTS_ON_KEYS = 16,
    AWAITED_INQUIRY = 32,
};

static const struct ncref_sigv4_dialect dialect = {
    .name = "AWS4",
    .header_prefix = "x-amz-",
    .date_header = "x-amz-date",
    .payload_header = "x-amz-content-sha256",
    .service = "s3",
    .terminator = "aws4_request",
};

static struct ncref_map buckets;

/* What netCDF-C's users write as URL#aws.profile=NAME, or as [URL]AWS.PROFILE=NAME in .ncrc. */
static struct ncref_slice choice_for(const struct ncref_url *url, const char *fragment,
                                     const char *key)
{
    struct ncref_slice value = ncref_slice_of("");
    if (fragment && ncref_query_find(ncref_slice_of(fragment), key, &value))
        return value;
    const char *text = ncref_rc_get(key, ncref_url_origin(url).text);
    return text && text != ncref_rc_get(key, NULL) ? ncref_slice_of(text) : value;
}

static struct bucket *bucket_for(const struct ncref_url *url)
{
    struct ncref_map_entry *entry = ncref_map_add(&buckets, url->host.start, url->host.size);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof(struct bucket));
    struct bucket *bucket = entry ? entry->value : NULL;
    if (!bucket)
        return NULL;
    const char *fragment = ncref_typed_fragment(url);
    unsigned generation = ncref_env_generation();
    if (bucket->generation == generation && bucket->fragment == fragment)
        return bucket;

    struct ncref_aws_profile *profile =
        ncref_aws_profile_named(choice_for(url, fragment, "AWS.PROFILE"));
    if (!profile)
        return NULL;
    *bucket = (struct bucket){.profile = profile, .fragment = fragment, .generation = generation};
    struct ncref_slice region = choice_for(url, fragment, "AWS.REGION");
    (void)snprintf(bucket->region, sizeof bucket->region, "%.*s", NCREF_SLICE_ARGS(region));
    return bucket;
}

static const char *region_of(const struct bucket *bucket, const struct ncref_aws_config *config)
{
    if (bucket->region[0])
        return bucket->region;
    return config->region ? config->region : "us-east-1";
}

static int append_url(struct ncref_call *call, struct ncref_slice name, struct ncref_buf *out)
{
    const struct bucket *bucket = call->service_state;
    const struct ncref_aws_config *config = ncref_aws_profile_config(bucket->profile);
    const char *region = region_of(bucket, config);
    call->ca_bundle = config->ca_bundle;
    if (region[strspn(region, REGION_CHARACTERS)] != '\0')
        return NCREF_FAIL(call->err, NC_EINVAL, "\"%s\" is not the name of an AWS region", region);
    if (config->endpoint)
        NCREF_TRY(ncref_cloud_append_endpoint(config->endpoint, "https://", out, call->err));
    else
        name = ncref_s3_append_origin(name, region, out);
    ncref_cloud_append_path(call, name, out);
    return NC_NOERR;
}

/* A forked child does not wait for its parent's. */
static bool is_inquiring(const struct bucket *bucket)
{
    return bucket->inquiry && bucket->inquirer_pid == getpid();
}

static enum ncref_addressing address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    struct bucket *bucket = bucket_for(&url);
    if (!bucket) {
        (void)NCREF_FAIL_MEMORY(call->err);
        return NCREF_ADDRESS_FAILED;
    }
    call->service_state = bucket;
    if (is_inquiring(bucket) && !ncref_call_is_head(call))
        return NCREF_ADDRESS_PENDING;
    enum ncref_addressing addressing = ncref_aws_profile_prepare(bucket->profile, call);
    if (addressing == NCREF_ADDRESS_READY && append_url(call, url.host, out) != NC_NOERR)
        return NCREF_ADDRESS_FAILED;
    return addressing;
}

static bool goes_unsigned(const struct ncref_call *call)
{
    const struct bucket *bucket = call->service_state;
    if (call->method || (call->service_flags & INSISTS_ON_KEYS))
        return false;
    return bucket->refuses_keys || (call->service_flags & GOES_UNSIGNED);
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    const struct bucket *bucket = call->service_state;
    const struct ncref_aws_config *config = ncref_aws_profile_config(bucket->profile);
    call->service_flags &= ~(unsigned)WAS_SIGNED;
    if (!config->key_id || !ncref_cloud_is_first_hop(call) || goes_unsigned(call))
        return;
    call->service_flags |= WAS_SIGNED;
    call->signed_us = ncref_now_us();
    if (config->token)
        ncref_headers_add(headers, "x-amz-security-token", config->token);
    const char *payer = ncref_env("AWS_REQUEST_PAYER");
    if (payer && strcmp(payer, "requester") == 0)
        ncref_headers_add(headers, "x-amz-request-payer", payer);
    struct ncref_sigv4_keys keys = {config->key_id, config->secret, region_of(bucket, config)};
    ncref_sigv4_sign(&dialect, &keys, call, headers);
}

static bool set_once(struct ncref_call *call, unsigned flag)
{
    bool was_set = call->service_flags & flag;
    call->service_flags |= flag;
    return !was_set;
}

static bool says_keys_are_bad(const struct ncref_reply *reply)
{
    static const char *const codes[] = {"ExpiredToken",       "InvalidToken",
                                        "InvalidTokenId",     "TokenRefreshRequired",
                                        "InvalidAccessKeyId", "SignatureDoesNotMatch"};
    for (size_t i = 0; i < NCREF_COUNT_OF(codes); i++)
        if (strcmp(reply->code, codes[i]) == 0)
            return true;
    return false;
}

/* Public data must stay readable with keys that are stale, restricted or meant for another store.
 * If it is not public, the keys go once more, so that the error that the user sees is about them.
 */
static bool reconsider_keys(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct bucket *bucket = call->service_state;
    bool has_keys = ncref_aws_profile_config(bucket->profile)->key_id != NULL;
    if (!(call->service_flags & WAS_SIGNED))
        return has_keys && reply->status == 403 && set_once(call, INSISTS_ON_KEYS);
    bool are_bad = says_keys_are_bad(reply);
    if (!are_bad && strcmp(reply->code, "AccessDenied") != 0)
        return false;
    if (are_bad && set_once(call, RELOADED_KEYS)) {
        /* Keys that were loaded for this very call will be the same again, unless they expired. */
        bool has_expired = strcmp(reply->code, "ExpiredToken") == 0;
        ncref_aws_profile_expire(bucket->profile,
                                 has_expired ? call->signed_us : call->submitted_us);
        return true;
    }
    return !call->method && !(call->service_flags & INSISTS_ON_KEYS) &&
           set_once(call, GOES_UNSIGNED);
}

/* The calls that wait for the old region's host would each be turned away there. */
static void move_bucket(const struct ncref_call *call, const char *region)
{
    struct bucket *bucket = call->service_state;
    if (strcmp(bucket->region, region) == 0)
        return;
    (void)snprintf(bucket->region, sizeof bucket->region, "%s", region);
    for (struct ncref_call *queued; (queued = ncref_http_host_pop(call->host));)
        ncref_network_park(queued);
    ncref_inbox_resume();
}

static void end_inquiry(struct ncref_exchange *exchange)
{
    struct inquiry *inquiry = exchange->context;
    if (inquiry->bucket->inquiry == inquiry)
        inquiry->bucket->inquiry = NULL;
    ncref_exchange_reset(exchange);
    free(inquiry);
    ncref_inbox_resume();
}

static void start_inquiry(const struct ncref_call *call)
{
    struct bucket *bucket = call->service_state;
    size_t size = (size_t)(ncref_url_split(call->location).path.start - call->location);
    struct inquiry *inquiry = calloc(1, sizeof *inquiry + size + 1);
    if (!inquiry)
        return;
    memcpy(inquiry->location, call->location, size);
    inquiry->bucket = bucket;
    inquiry->exchange = (struct ncref_exchange){.location = inquiry->location,
                                                .action = "find the region",
                                                .method = "HEAD",
                                                .done = end_inquiry,
                                                .context = inquiry};
    bucket->inquiry = inquiry;
    bucket->inquirer_pid = getpid();
    bucket->inquired_us = ncref_now_us();
    ncref_exchange_submit(&inquiry->exchange);
}

/* Other redirects are a gateway's, and are followed. */
static bool says_region_is_wrong(const struct ncref_reply *reply)
{
    return (reply->status / 100 == 3 && !reply->redirect) ||
           strcmp(reply->code, "PermanentRedirect") == 0 ||
           strcmp(reply->code, "TemporaryRedirect") == 0 ||
           strcmp(reply->code, "IllegalLocationConstraintException") == 0;
}

static bool reconsider_region(struct ncref_call *call, const struct ncref_reply *reply)
{
    const struct bucket *bucket = call->service_state;
    if (reply->region[0]) {
        if (!set_once(call, CHANGED_REGION))
            return false;
        move_bucket(call, reply->region);
        return true;
    }
    if (!says_region_is_wrong(reply) || !set_once(call, AWAITED_INQUIRY))
        return false;
    if (!is_inquiring(bucket) && bucket->inquired_us < call->routed_us)
        start_inquiry(call);
    return true;
}

static bool reconsider(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct bucket *bucket = call->service_state;
    if (ncref_call_is_head(call)) {
        if (reply->region[0])
            move_bucket(call, reply->region);
        return false;
    }
    if (ncref_reply_is_success(reply)) {
        if (call->service_flags & (GOES_UNSIGNED | INSISTS_ON_KEYS))
            bucket->refuses_keys = !(call->service_flags & WAS_SIGNED);
        return false;
    }
    bool may_be_elsewhere =
        (reply->status / 100 == 3 && reply->status != 304) || reply->status == 400;
    return (may_be_elsewhere && reconsider_region(call, reply)) || reconsider_keys(call, reply);
}

static const char *advice(const struct ncref_call *call)
{
    const struct bucket *bucket = call->service_state;
    if (call->service_flags & WAS_SIGNED)
        return "check the AWS keys and their rights (without s3:ListBucket a missing object looks "
               "like this too); a requester-pays bucket needs AWS_REQUEST_PAYER=requester";
    bool needs_aws_tool = ncref_aws_profile_config(bucket->profile)->needs_aws_tool;
    if (ncref_cloud_is_first_hop(call)) /* the user may now add keys and try again */
        ncref_aws_profile_expire(bucket->profile, call->submitted_us);
    const char *failure = ncref_aws_profile_failure(bucket->profile);
    if (failure)
        return failure;
    if (needs_aws_tool)
        return "no keys were sent, because they come from a role, SSO or a login; use a profile "
               "that has only "
               "\"credential_process = aws configure export-credentials --profile NAME\"";
    return "no keys were sent; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (a "
           "bucket that forbids listing answers so for a missing object too)";
}

const struct ncref_service ncref_s3_service = {
    .address = address,
    .authorize = authorize,
    .reconsider = reconsider,
    .advice = advice,
};
