/* Objects that replace one version and no other. */
#include "io/cloud/bucket.h"
#include "io/location.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRIAL_SUFFIX ".ncref-trial"
#define TRIALS 3

/* GCS compares generations, of which 0 stands for no object. S3 compares ETags. */
static bool is_gcs(const char *location)
{
    return ncref_url_split(location).scheme == NCREF_SCHEME_GS;
}

/* S3 says 404 if the version to replace has been deleted. A 409 that gets here is a conflict that
 * retries did not or cannot end. */
static bool is_unmet(int status)
{
    return status == 412 || status == 409 || status == 404;
}

/* Leaves `is_met` false if the object is not at that version. */
static int put_if(const struct ncref_settings *settings, const char *location, const void *bytes,
                  size_t size, const char *version, bool *is_met, struct ncref_error *err)
{
    struct ncref_exchange exchange = {.call.location = location,
                                      .call.action = "write",
                                      .call.method = "PUT",
                                      .call.body = bytes,
                                      .call.body_size = size};
    if (is_gcs(location)) {
        exchange.condition_name = "x-goog-if-generation-match";
        exchange.condition_value = *version ? version : "0";
    } else {
        exchange.condition_name = *version ? "if-match" : "if-none-match";
        exchange.condition_value = *version ? version : "*";
    }
    NCREF_TRY(ncref_checksum_add(&exchange, ncref_checksum_for(location, false), err));
    int status = ncref_cloud_run(settings, &exchange, err);
    *is_met = status == NC_NOERR;
    return is_unmet(exchange.reply.status) ? NC_NOERR : status;
}

/* Some servers ignore conditions, so a false one is tried on a small object beside the real one.
 * Another writer may delete that in between, so one write that gets through proves nothing. */
static int check_server(const struct ncref_settings *settings, const char *location,
                        const char *version, struct ncref_error *err)
{
    char *trial = ncref_format("%s" TRIAL_SUFFIX, location);
    const char *wrong = !*version ? "" : is_gcs(location) ? "1" : "\"1\"";
    bool is_met = true;
    int status = trial ? NC_NOERR : NCREF_FAIL_MEMORY(err);
    for (int i = 0; i < TRIALS && is_met && status == NC_NOERR; i++) {
        status = ncref_upload_run(settings, trial, "-", 1, err);
        if (status == NC_NOERR)
            status = put_if(settings, trial, "-", 1, wrong, &is_met, err);
    }
    if (trial) { /* one that cannot be deleted is used again next time */
        struct ncref_error ignored;
        struct ncref_exchange removal = {
            .call.location = trial, .call.action = "delete", .call.method = "DELETE"};
        (void)ncref_cloud_run(settings, &removal, &ignored);
    }
    free(trial);
    if (status != NC_NOERR || !is_met)
        return status;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "%s: the server ignores conditional writes, so two appends could undo each "
                      "other: append to a local set, and upload that",
                      ncref_location_shown(location).text);
}

int ncref_bucket_read_version(const struct ncref_settings *settings, const char *location,
                              struct ncref_object_version *version, struct ncref_error *err)
{
    struct ncref_exchange exchange = {.call.location = location,
                                      .call.action = "read",
                                      .header_name = "range",
                                      .header_value = "bytes=0-0"};
    int status = ncref_cloud_run(settings, &exchange, err);
    const struct ncref_reply *reply = &exchange.reply;
    *version = (struct ncref_object_version){0};
    if (ncref_reply_has_code(reply, "NoSuchKey"))
        return NC_NOERR;
    NCREF_TRY(status);
    (void)snprintf(version->text, sizeof version->text, "%s",
                   is_gcs(location) ? reply->generation : reply->identity.etag);
    if (*version->text)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EFETCH, "%s: the server does not tell the object's version",
                      ncref_location_shown(location).text);
}

/* If the reply to a write was lost, the next attempt finds that write in its way. */
static bool is_stored(const struct ncref_settings *settings, const char *location,
                      const void *bytes, size_t size)
{
    struct ncref_error ignored;
    struct ncref_request request = {.location = location, .length = size};
    bool is_there = ncref_io_run(settings, &request, 1, &ignored) == NC_NOERR &&
                    request.identity.size == size && memcmp(request.body.data, bytes, size) == 0;
    ncref_block_reset(&request.body);
    return is_there;
}

int ncref_bucket_replace(const struct ncref_settings *settings, const char *location,
                         const void *bytes, size_t size, const struct ncref_object_version *version,
                         struct ncref_error *err)
{
    bool is_met = false;
    NCREF_TRY(check_server(settings, location, version->text, err));
    NCREF_TRY(put_if(settings, location, bytes, size, version->text, &is_met, err));
    if (is_met || is_stored(settings, location, bytes, size))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EFETCH,
                      "%s was written meanwhile, and stays as it is now: run the command again",
                      ncref_location_shown(location).text);
}
