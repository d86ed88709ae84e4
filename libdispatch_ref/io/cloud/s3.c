/* s3:// locations: the bucket's profile, logins and region. */
#include "base/map.h"
#include "base/rcfile.h"
#include "base/thread.h"
#include "io/cloud/access.h"
#include "io/cloud/services.h"
#include "io/http/calls/route.h"
#include "io/http/wire/loop.h"
#include "io/login/providers.h"
#include "io/login/sigv4.h"
#include "io/user.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct bucket {
    struct ncref_access access;
    const char *fragment;          /* that the choices came from */
    struct ncref_login *instance;  /* the profile, allowed to ask this instance for its role */
    struct ncref_login *archive;   /* the Earthdata archive that issues keys for it, or null, */
    bool is_archive_chosen;        /* and whether the user named it */
    char region[40];               /* chosen for it or told by the server, else "" */
    struct ncref_exchange *lookup; /* of its region, which its calls wait for, or null, */
    pid_t lookup_pid;              /* and the process that made it */
    uint64_t lookup_us;
};

static struct ncref_map buckets;

/* What netCDF-C's users write as URL#aws.profile=NAME, or as [URL]AWS.PROFILE=NAME in .ncrc. */
static struct ncref_slice choice_for(const struct ncref_url *url, const char *fragment,
                                     const char *key)
{
    struct ncref_slice value;
    if (ncref_query_find(ncref_slice_of(fragment), key, &value))
        return value;
    const char *text = ncref_rc_get(key, ncref_url_origin(url).text);
    return ncref_slice_of(text && text != ncref_rc_get(key, NULL) ? text : NULL);
}

static struct bucket *bucket_for(const struct ncref_url *url)
{
    struct bucket *bucket =
        ncref_map_obtain(&buckets, url->host.start, url->host.size, sizeof(struct bucket));
    if (!bucket)
        return NULL;
    const char *fragment = ncref_typed_fragment(url);
    if (bucket->access.generation == ncref_env_generation() && bucket->fragment == fragment)
        return bucket;

    struct ncref_slice profile = choice_for(url, fragment, "AWS.PROFILE");
    struct ncref_slice region = choice_for(url, fragment, "AWS.REGION");
    struct ncref_slice archive = choice_for(url, NULL, "EARTHDATA.S3CREDENTIALS");
    struct bucket chosen = {.access = {.profile = ncref_login_for(&ncref_aws_provider, profile),
                                       .generation = ncref_env_generation()},
                            .fragment = fragment,
                            .instance = ncref_login_for(&ncref_aws_instance_provider, profile),
                            .is_archive_chosen = archive.size > 0};
    if (archive.size == 0)
        archive = ncref_slice_of(ncref_earthdata_keys_url(url->host));
    if (archive.size > 0)
        chosen.archive = ncref_login_for(&ncref_earthdata_provider, archive);
    if (!chosen.access.profile || !chosen.instance || (archive.size > 0 && !chosen.archive))
        return NULL;
    (void)snprintf(chosen.region, sizeof chosen.region, "%.*s", NCREF_SLICE_ARGS(region));
    *bucket = chosen;
    return bucket;
}

static const struct ncref_credentials *profile_of(const struct bucket *bucket)
{
    return ncref_login_credentials(bucket->access.profile);
}

static const char *region_of(const struct bucket *bucket, const struct ncref_credentials *profile)
{
    if (bucket->region[0])
        return bucket->region;
    if (bucket->archive && !profile->endpoint)
        return NCREF_EARTHDATA_REGION;
    return profile->region ? profile->region : NCREF_AWS_USUAL_REGION;
}

/* A configured endpoint may be AWS's own, as https://s3.REGION.amazonaws.com. */
static bool is_on_aws(const struct ncref_credentials *profile)
{
    if (!profile->endpoint)
        return true;
    struct ncref_url url = ncref_url_split(profile->endpoint);
    struct ncref_slice domain = url.host;
    bool is_s3 = ncref_slice_is(ncref_slice_take(&domain, '.'), "s3");
    if (!ncref_slice_is(domain, "amazonaws.com"))
        (void)ncref_slice_take(&domain, '.');
    return url.scheme == NCREF_SCHEME_HTTPS && is_s3 && ncref_slice_is(domain, "amazonaws.com");
}

static struct ncref_login *fallback_for(const struct bucket *bucket, const struct ncref_call *call,
                                        const struct ncref_credentials *profile)
{
    if (profile->is_unsigned)
        return NULL;
    if (bucket->archive && (bucket->is_archive_chosen || is_on_aws(profile)))
        return bucket->archive;
    return profile->needs_instance && is_on_aws(profile) && ncref_instance_may_serve(call)
               ? bucket->instance
               : NULL;
}

/* The wildcard certificate covers one label, and host names have no capitals or underscores. */
static bool is_label(struct ncref_slice bucket)
{
    return bucket.size >= 3 && bucket.size <= 63 && bucket.start[bucket.size - 1] != '-' &&
           strspn(bucket.start, "abcdefghijklmnopqrstuvwxyz0123456789-") >= bucket.size;
}

struct ncref_slice ncref_s3_append_origin(struct ncref_slice bucket, const char *region,
                                          struct ncref_buf *out)
{
    ncref_buf_puts(out, "https://");
    if (is_label(bucket)) {
        ncref_buf_printf(out, "%.*s.", NCREF_SLICE_ARGS(bucket));
        bucket.size = 0;
    }
    ncref_buf_printf(out, "s3.%s.%s", region, ncref_aws_domain(region));
    return bucket;
}

/* A forked child does not wait for its parent's. */
static bool is_looking_up(const struct bucket *bucket)
{
    return bucket->lookup && bucket->lookup_pid == getpid();
}

static int address(struct ncref_call *call, struct ncref_buf *out)
{
    struct ncref_url url = ncref_url_split(call->location);
    struct bucket *bucket = bucket_for(&url);
    if (!bucket)
        return NCREF_FAIL_MEMORY(call->err);
    call->service_state = bucket;
    if (is_looking_up(bucket) && !ncref_call_is_head(call))
        return NCREF_PARKED;
    NCREF_TRY(ncref_login_prepare(bucket->access.profile, call, NCREF_NEEDS_ADDRESS));
    const struct ncref_credentials *profile = profile_of(bucket);
    bucket->access.is_configured = profile->key_id != NULL;
    bucket->access.may_hide_objects = !is_on_aws(profile);
    bucket->access.fallback = fallback_for(bucket, call, profile);
    NCREF_TRY(ncref_access_prepare(&bucket->access, call));

    const char *region = region_of(bucket, profile);
    call->ca_bundle = profile->ca_bundle;
    NCREF_TRY(ncref_aws_check_region(region, call->err));
    if (profile->endpoint)
        NCREF_TRY(ncref_cloud_append_endpoint(ncref_slice_of(profile->endpoint), "https://", out,
                                              call->err));
    else
        url.host = ncref_s3_append_origin(url.host, region, out);
    ncref_cloud_append_path(call, url.host, out);
    return NC_NOERR;
}

static void authorize(struct ncref_call *call, struct ncref_headers *headers)
{
    struct bucket *bucket = call->service_state;
    const struct ncref_credentials *profile = profile_of(bucket);
    const char *region = region_of(bucket, profile);
    bucket->access.is_configured = profile->key_id != NULL;
    enum ncref_auth auth = ncref_access_use(&bucket->access, call);
    if (auth == NCREF_AUTH_NONE || !ncref_call_is_at_first_host(call))
        return;
    const struct ncref_credentials *keys =
        auth == NCREF_AUTH_FALLBACK ? ncref_login_credentials(bucket->access.fallback) : profile;
    const char *payer = ncref_env("AWS_REQUEST_PAYER");
    if (payer && strcmp(payer, "requester") == 0)
        ncref_headers_add(headers, "x-amz-request-payer", payer);
    ncref_sigv4_sign(NCREF_SIGN_FOR_S3,
                     &(struct ncref_sigv4_keys){keys->key_id, keys->secret, keys->token, region},
                     call, headers);
}

static enum ncref_denial denial_in(const struct ncref_reply *reply)
{
    if (ncref_reply_has_code(reply, "ExpiredToken"))
        return NCREF_DENIED_AS_EXPIRED;
    if (ncref_reply_has_code(reply, "InvalidToken,InvalidTokenId,TokenRefreshRequired,"
                                    "InvalidAccessKeyId,SignatureDoesNotMatch"))
        return NCREF_DENIED_AS_UNKNOWN;
    bool is_denied = reply->status == 403 && strcmp(reply->code, "InvalidObjectState") != 0;
    return is_denied ? NCREF_DENIED : NCREF_NOT_DENIED;
}

/* The calls that wait for the old region's host would each be turned away there. */
static void move_bucket(const struct ncref_call *call, const char *region)
{
    struct bucket *bucket = call->service_state;
    if (strcmp(bucket->region, region) == 0)
        return;
    (void)snprintf(bucket->region, sizeof bucket->region, "%s", region);
    ncref_route_away_from(call->host);
}

static void end_lookup(struct ncref_exchange *lookup)
{
    struct bucket *bucket = lookup->context;
    ncref_network_lock();
    if (bucket->lookup == lookup)
        bucket->lookup = NULL;
    ncref_network_unlock();
    ncref_buf_reset(&lookup->answer);
    free(lookup);
    ncref_inbox_resume();
}

/* The reply to a HEAD request for the bucket names the region, even if it is a refusal. */
static void start_lookup(const struct ncref_call *call)
{
    struct bucket *bucket = call->service_state;
    size_t size = (size_t)(ncref_url_split(call->location).path.start - call->location);
    struct ncref_exchange *lookup = calloc(1, sizeof *lookup + size + 1);
    if (!lookup)
        return;
    *lookup = (struct ncref_exchange){.call.location = memcpy(lookup + 1, call->location, size),
                                      .call.service = call->service,
                                      .call.action = "find the region",
                                      .call.method = "HEAD",
                                      .done = end_lookup,
                                      .context = bucket};
    bucket->lookup = lookup;
    bucket->lookup_pid = getpid();
    bucket->lookup_us = ncref_now_us();
    ncref_exchange_submit(call->settings, lookup);
}

/* Other redirects are a gateway's, and are followed. */
static bool says_region_is_wrong(const struct ncref_reply *reply)
{
    return (reply->status / 100 == 3 && !reply->redirect) ||
           ncref_reply_has_code(
               reply, "PermanentRedirect,TemporaryRedirect,IllegalLocationConstraintException");
}

static bool reconsider_region(struct ncref_call *call, const struct ncref_reply *reply)
{
    const struct bucket *bucket = call->service_state;
    if (reply->region[0]) {
        if (call->has_changed_region)
            return false;
        call->has_changed_region = true;
        move_bucket(call, reply->region);
        return true;
    }
    if (!says_region_is_wrong(reply) || call->has_awaited_region)
        return false;
    call->has_awaited_region = true;
    if (!is_looking_up(bucket) && bucket->lookup_us < call->routed_us)
        start_lookup(call);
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
    bool may_be_elsewhere =
        (reply->status / 100 == 3 && reply->status != 304) || reply->status == 400;
    return (may_be_elsewhere && reconsider_region(call, reply)) ||
           ncref_access_reconsider(&bucket->access, call, reply, denial_in(reply));
}

static const char *advice(const struct ncref_call *call)
{
    const struct bucket *bucket = call->service_state;
    const char *fallback_failure = ncref_access_failure(&bucket->access, call);
    enum ncref_auth auth = call->auth.sent;
    if (fallback_failure)
        return fallback_failure;
    if (auth == NCREF_AUTH_FALLBACK && bucket->access.fallback == bucket->archive)
        return "Earthdata's keys work only from within AWS's region " NCREF_EARTHDATA_REGION
               "; elsewhere, set NCREF_REMAP to the archive's https URL";
    if (auth != NCREF_AUTH_NONE)
        return "check the AWS keys and their rights (without s3:ListBucket a missing object looks "
               "like this too); a requester-pays bucket needs AWS_REQUEST_PAYER=requester";
    const struct ncref_credentials *profile = profile_of(bucket);
    if (ncref_call_is_at_first_host(call)) /* the user may now add keys and try again */
        ncref_login_expire(bucket->access.profile, call->submitted_us);
    const struct ncref_error *failure = ncref_login_failure(bucket->access.profile);
    if (failure)
        return failure->text;
    if (profile->needs_aws_tool)
        return "no keys were sent, because they come from SSO, a console login or a role with MFA; "
               "use a profile that has only "
               "\"credential_process = aws configure export-credentials --profile NAME\"";
    if (profile->needs_instance && is_on_aws(profile) && !bucket->access.fallback)
        return "no keys were sent; " NCREF_TRY_INSTANCE_BUCKETS;
    return "no keys were sent; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (a "
           "bucket that forbids listing answers so for a missing object too)";
}

const struct ncref_service ncref_s3_service = {
    .address = address,
    .authorize = authorize,
    .reconsider = reconsider,
    .advice = advice,
};
