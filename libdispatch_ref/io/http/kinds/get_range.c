#include "io/http/kinds/get.h"

#include "base/checked.h"

#include <inttypes.h>

#define UNKNOWN NCREF_SIZE_UNKNOWN
#define MAX_SKIPPED_BYTES (64 * NCREF_MIB)
/* The first is what a file that was really replaced costs. */
#define MOST_OTHER_COPIES 12
#define MOST_OTHER_COPIES_ONCE_PROVED 200
#define IGNORES_RANGE "the server ignores Range requests"
#define TRY_RANGE_SERVER                                                                           \
    "; serve the file from one that honours them, or copy it and set NCREF_REMAP"

void ncref_get_start_over(struct ncref_get *get)
{
    const struct ncref_request *request = get->call.request;
    get->start = request->span == NCREF_SPAN_RANGE ? request->offset : 0;
    if (request->span == NCREF_SPAN_SUFFIX)
        get->start = UNKNOWN;
    get->wanted = request->span == NCREF_SPAN_WHOLE ? UNKNOWN : request->length;
    get->received = 0;
    get->has_identity = false;
}

bool ncref_get_should_seek_copy(struct ncref_get *get, const struct ncref_identity *identity)
{
    struct ncref_http_host *host = get->call.host;
    struct ncref_identity wanted;
    if (get->has_identity) /* the rest of a body must fit its start */
        wanted = get->call.request->identity;
    else if (!ncref_pin_get(get->call.request->pin, &wanted))
        return false;
    if (identity->size == UNKNOWN || identity->size != wanted.size)
        return false;
    if (ncref_identity_check(&wanted, identity, get->call.err) == NC_NOERR) {
        host->habits.has_copies |= get->other_copies > 0;
        return false;
    }
    return ++get->other_copies <=
           (host->habits.has_copies ? MOST_OTHER_COPIES_ONCE_PROVED : MOST_OTHER_COPIES);
}

/* A target that has become too short is reported as changed, if that is known. */
int ncref_get_check_size(const struct ncref_get *get, const struct ncref_identity *identity)
{
    if (identity->size == UNKNOWN ||
        ncref_request_check_size(get->call.request, identity->size, get->call.err) == NC_NOERR)
        return NC_NOERR;
    struct ncref_identity pinned;
    if (ncref_pin_get(get->call.request->pin, &pinned))
        (void)ncref_identity_check(&pinned, identity, get->call.err);
    return get->call.err->code;
}

static int adopt_identity(struct ncref_get *get, const struct ncref_identity *identity)
{
    struct ncref_request *request = get->call.request;
    if (get->has_identity)
        NCREF_TRY(ncref_identity_check(&request->identity, identity, get->call.err));
    else
        request->identity = *identity;
    get->has_identity = true;
    if (get->start == UNKNOWN && identity->size != UNKNOWN && identity->size >= get->wanted)
        get->start = identity->size - get->wanted;
    return NC_NOERR;
}

int ncref_get_check_part(struct ncref_get *get, const struct ncref_reply *reply)
{
    struct ncref_error *err = get->call.err;
    if (!reply->has_range)
        return NCREF_FAIL(err, NCREF_EFETCH, "the server sent a part without saying which");
    uint64_t size = reply->last - reply->first + 1;
    if (reply->length != UNKNOWN && reply->length != size)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "the reply's Content-Length and Content-Range disagree");
    NCREF_TRY(ncref_get_check_size(get, &reply->identity));
    NCREF_TRY(adopt_identity(get, &reply->identity));
    if (!ncref_has_exact_length(get->call.request))
        get->wanted = ncref_min(get->wanted, reply->identity.size);
    if (get->start == UNKNOWN || get->wanted == UNKNOWN)
        return NCREF_FAIL(err, NCREF_EFETCH, "the server does not tell the object's size");
    if (get->attempt.asks_size) {
        get->attempt.to_skip = size;
        get->attempt.expected = 0;
        return NC_NOERR;
    }
    if (reply->first != get->start + get->received || size > get->wanted - get->received)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "the server sent another range, bytes %" PRIu64 "-%" PRIu64
                          "; it, or a proxy in between, is faulty",
                          reply->first, reply->last);
    get->attempt.expected = get->received + size;
    return NC_NOERR;
}

/* Status 200 also comes with error pages, so a range is cut only out of what looks like a file. */
static int check_whole_for_range(struct ncref_get *get, const struct ncref_reply *reply,
                                 const struct ncref_identity *identity)
{
    struct ncref_error *err = get->call.err;
    if (reply->length == 0)
        return NCREF_FAIL(err, NCREF_EFETCH, "the server sent an empty reply with status 200");
    if (reply->length == UNKNOWN)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          IGNORES_RANGE
                          ", perhaps because it decompresses the object" TRY_RANGE_SERVER);
    if (ncref_get_check_size(get, identity) != NC_NOERR) {
        ncref_error_prefix(err, IGNORES_RANGE ", and by its reply");
        return err->code;
    }
    NCREF_TRY(adopt_identity(get, identity));
    bool is_file =
        (reply->media == NCREF_MEDIA_DATA && (identity->etag[0] || identity->modified_ns)) ||
        reply->length == get->wanted;
    if (!is_file || get->start > MAX_SKIPPED_BYTES)
        return NCREF_FAIL(err, NCREF_EFETCH, IGNORES_RANGE TRY_RANGE_SERVER);
    get->attempt.to_skip = get->start + get->received;
    get->attempt.has_surplus = get->start + get->wanted < reply->length;
    get->attempt.expected = get->wanted;
    get->attempt.asks_size = false;
    return NC_NOERR;
}

int ncref_get_explain_refusal(const struct ncref_get *get, const struct ncref_identity *identity)
{
    NCREF_TRY(ncref_get_check_size(get, identity));
    return NCREF_FAIL(get->call.err, NCREF_EFETCH,
                      "HTTP 416, the server refuses Range requests for this file, as ERDDAP does "
                      "for netCDF and HDF files" TRY_RANGE_SERVER);
}

int ncref_get_check_unsized(struct ncref_get *get, const struct ncref_reply *reply)
{
    struct ncref_identity identity = reply->identity;
    identity.size = UNKNOWN;
    ncref_get_start_over(get);
    get->avoids_range = true;
    get->attempt.is_unsized = true;
    get->attempt.to_skip = get->start;
    get->attempt.expected = get->wanted;
    return adopt_identity(get, &identity);
}

int ncref_get_check_whole(struct ncref_get *get, const struct ncref_reply *reply)
{
    const struct ncref_request *request = get->call.request;
    struct ncref_identity identity = reply->identity;
    identity.size = reply->length;
    /* Google's storage inflates an object that is stored with gzip, and ignores the range. */
    if (request->object_bytes > 0 && reply->length == UNKNOWN)
        return ncref_get_check_unsized(get, reply);
    /* An empty file has no range to give, and a set can be taken whole. */
    if (get->range_was_refused &&
        !(request->span == NCREF_SPAN_START && (reply->length == 0 || request->accepts)))
        return ncref_get_explain_refusal(get, &identity);
    if (ncref_has_exact_length(request))
        return check_whole_for_range(get, reply, &identity);
    ncref_get_start_over(get);
    get->attempt.received_before = 0;
    get->wanted = reply->length;
    get->attempt.expected = reply->length;
    return adopt_identity(get, &identity);
}
