#include "model/condition.h"

#include "io/location.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct etag {
    char text[sizeof((struct ncref_identity){0}.etag)]; /* without quotes */
};

struct ncref_condition {
    uint32_t latest_time; /* the earliest that any reference has, or 0 */
    struct etag etags[2]; /* each may be empty; if references differ, no version fits both */
};

static struct etag without_quotes(const char *text)
{
    struct etag etag;
    text += strspn(text, "\"");
    snprintf(etag.text, sizeof etag.text, "%.*s", (int)strcspn(text, "\""), text);
    return etag;
}

int ncref_condition_add(struct ncref_condition **condition, const struct ncref_ref *ref,
                        struct ncref_error *err)
{
    if (!ncref_ref_has_condition(ref))
        return NC_NOERR;
    if (!*condition && !(*condition = calloc(1, sizeof **condition)))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_condition *all = *condition;
    if (ref->latest_time != 0 && (all->latest_time == 0 || ref->latest_time < all->latest_time))
        all->latest_time = ref->latest_time;
    struct etag etag = without_quotes(ref->etag ? ref->etag : "");
    if (*etag.text && strcmp(etag.text, all->etags[0].text) != 0)
        all->etags[*all->etags[0].text != '\0'] = etag;
    return NC_NOERR;
}

/* Icechunk's storage library gives a local file a tag too, which it makes in this way. */
static struct etag etag_of(const struct ncref_request *reply)
{
    const struct ncref_identity *now = &reply->identity;
    struct etag etag = without_quotes(now->etag);
    if (ncref_location_is_local(reply->location))
        snprintf(etag.text, sizeof etag.text, "%" PRIx64 "-%" PRIx64 "-%" PRIx64, now->inode,
                 (uint64_t)now->modified_ns / 1000, now->size);
    return etag;
}

static int compare(const struct ncref_condition *condition, const struct ncref_request *reply,
                   struct ncref_error *err)
{
    struct etag now = etag_of(reply);
    for (size_t i = 0; i < NCREF_COUNT_OF(condition->etags); i++) {
        const char *wanted = condition->etags[i].text;
        if (*wanted && strcmp(wanted, now.text) != 0)
            return NCREF_FAIL(err, NCREF_EFETCH, "its ETag is %s, not %s",
                              *now.text ? now.text : "unknown", wanted);
    }
    int64_t modified = reply->identity.modified_ns / NCREF_SECOND_NS;
    if (condition->latest_time == 0 || (modified != 0 && modified <= condition->latest_time))
        return NC_NOERR;
    if (modified == 0)
        return NCREF_FAIL(err, NCREF_EFETCH, "the server does not tell when it was modified");
    return NCREF_FAIL(err, NCREF_EFETCH, "it was modified %" PRId64 " s after the recorded time",
                      modified - condition->latest_time);
}

int ncref_condition_check(const struct ncref_condition *condition,
                          const struct ncref_request *reply, struct ncref_error *err)
{
    struct ncref_error cause;
    if (!condition || reply->settings->skips_conditions || reply->outcome != NCREF_GOT_BYTES ||
        compare(condition, reply, &cause) == NC_NOERR)
        return NC_NOERR;
    return NCREF_FAIL(
        err, NCREF_EFETCH,
        "%s may have changed since the repository referred to it: %s; if it is a true "
        "copy, NCREF_CHECK_VIRTUAL=off reads it",
        ncref_location_shown(reply->location).text, cause.text);
}

int ncref_condition_check_ref(const struct ncref_ref *ref, const struct ncref_request *reply,
                              struct ncref_error *err)
{
    struct ncref_condition own = {0};
    struct ncref_condition *condition = &own;
    NCREF_TRY(ncref_condition_add(&condition, ref, err));
    return ncref_condition_check(condition, reply, err);
}
