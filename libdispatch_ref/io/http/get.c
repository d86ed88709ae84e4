/* Read requests over HTTP: what to ask for, and the checks that a reply passes before its bytes
 * count. A reply that brings only a part is followed by a request for the rest. */
#include "base/checked.h"
#include "base/share.h"
#include "io/http/network.h"
#include "io/http/page.h"
#include "io/http/service.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN NCREF_SIZE_UNKNOWN
#define ACCEPTS_BYTES 512
#define MAX_SKIPPED_BYTES (64 * NCREF_MIB)
#define IGNORES_RANGE "the server ignores Range requests"
#define TRY_RANGE_SERVER                                                                           \
    "; serve the file from one that honours them, or copy it and set NCREF_REMAP"

struct get {
    struct ncref_call call;
    struct ncref_request *request;
    enum ncref_outcome outcome;
    uint64_t start;  /* the offset of the body's first byte; a suffix's is UNKNOWN at first */
    uint64_t wanted; /* the size of the body, or UNKNOWN */
    uint64_t received;
    uint64_t most_received;
    bool has_identity;
    bool is_accepted;

    struct {
        bool asks_range;
        bool asks_size;   /* one byte only, to learn where a suffix starts */
        bool needs_sniff; /* its first bytes are the object's, and not yet seen */
        bool is_html;
        bool has_surplus;  /* more follows the wanted bytes */
        uint64_t to_skip;  /* what comes before them */
        uint64_t expected; /* `received` at its end, or UNKNOWN */
        uint64_t received_before;
    } attempt;
};

static struct get *get_of(const struct ncref_call *call)
{
    return NCREF_CONTAINER_OF(call, struct get, call);
}

static bool has_exact_length(const struct ncref_request *request)
{
    return request->span == NCREF_SPAN_RANGE || request->span == NCREF_SPAN_SUFFIX;
}

static void start_over(struct get *get)
{
    const struct ncref_request *request = get->request;
    get->start = request->span == NCREF_SPAN_RANGE ? request->offset : 0;
    if (request->span == NCREF_SPAN_SUFFIX)
        get->start = UNKNOWN;
    get->wanted = request->span == NCREF_SPAN_WHOLE ? UNKNOWN : request->length;
    get->received = 0;
    get->has_identity = false;
}

/* The parts of an object that has no version might come from two different ones. */
static bool can_resume(const struct get *get)
{
    const struct ncref_identity *identity = &get->request->identity;
    return has_exact_length(get->request) ||
           (get->wanted != UNKNOWN && (identity->etag[0] || identity->modified_ns));
}

static void prepare(struct ncref_call *call, struct ncref_headers *headers)
{
    struct get *get = get_of(call);
    const struct ncref_request *request = get->request;
    bool follows_good_reply = get->attempt.expected == get->received;
    if (get->received == get->wanted || (!can_resume(get) && !follows_good_reply) ||
        (get->received == 0 && request->span != NCREF_SPAN_SUFFIX))
        start_over(get);
    memset(&get->attempt, 0, sizeof get->attempt);
    get->attempt.expected = UNKNOWN;
    get->attempt.received_before = get->received;
    get->attempt.asks_range = request->span != NCREF_SPAN_WHOLE || get->received > 0;
    get->attempt.asks_size = get->start == UNKNOWN && call->service->lacks_suffix_ranges;

    char range[64] = "bytes=0-0";
    if (get->start != UNKNOWN)
        (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64,
                       get->start + get->received,
                       ncref_min(get->start + get->wanted, INT64_MAX) - 1);
    else if (!get->attempt.asks_size)
        (void)snprintf(range, sizeof range, "bytes=-%" PRIu64, get->wanted);
    if (get->attempt.asks_range)
        ncref_headers_add(headers, "range", range);
    if (request->unless && request->unless->etag[0] && get->received == 0)
        ncref_headers_add(headers, "if-none-match", request->unless->etag);
}

static int check_against_pin(const struct get *get, const struct ncref_identity *identity)
{
    struct ncref_identity pinned;
    if (!ncref_pin_get(get->request->pin, &pinned))
        return NC_NOERR;
    return ncref_identity_check(&pinned, identity, get->call.err);
}

/* A target that has become too short is reported as changed, if that is known. */
static int check_size(const struct get *get, const struct ncref_identity *identity)
{
    if (identity->size == UNKNOWN ||
        ncref_request_check_size(get->request, identity->size, get->call.err) == NC_NOERR)
        return NC_NOERR;
    (void)check_against_pin(get, identity);
    return get->call.err->code;
}

static int adopt_identity(struct get *get, const struct ncref_identity *identity)
{
    struct ncref_request *request = get->request;
    if (get->has_identity)
        NCREF_TRY(ncref_identity_check(&request->identity, identity, get->call.err));
    else
        request->identity = *identity;
    get->has_identity = true;
    if (get->start == UNKNOWN && identity->size != UNKNOWN && identity->size >= get->wanted)
        get->start = identity->size - get->wanted;
    return NC_NOERR;
}

static int check_part(struct get *get, const struct ncref_reply *reply)
{
    struct ncref_error *err = get->call.err;
    if (!reply->has_range)
        return NCREF_FAIL(err, NCREF_EFETCH, "the server sent a part without saying which");
    uint64_t size = reply->last - reply->first + 1;
    if (reply->length != UNKNOWN && reply->length != size)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          "the reply's Content-Length and Content-Range disagree");
    NCREF_TRY(check_size(get, &reply->identity));
    NCREF_TRY(adopt_identity(get, &reply->identity));
    if (!has_exact_length(get->request))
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

/* Status 200 is also how servers apologise, so a range is cut only out of what looks like a file.
 */
static int check_whole_for_range(struct get *get, const struct ncref_reply *reply,
                                 const struct ncref_identity *identity)
{
    struct ncref_error *err = get->call.err;
    if (reply->length == 0)
        return NCREF_FAIL(err, NCREF_EFETCH, "the server sent an empty reply with status 200");
    if (reply->length == UNKNOWN)
        return NCREF_FAIL(err, NCREF_EFETCH,
                          IGNORES_RANGE
                          ", perhaps because it decompresses the object" TRY_RANGE_SERVER);
    if (check_size(get, identity) != NC_NOERR) {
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

static int check_whole(struct get *get, const struct ncref_reply *reply)
{
    struct ncref_identity identity = reply->identity;
    identity.size = reply->length;
    if (has_exact_length(get->request))
        return check_whole_for_range(get, reply, &identity);
    start_over(get);
    get->attempt.received_before = 0;
    get->wanted = reply->length;
    get->attempt.expected = reply->length;
    return adopt_identity(get, &identity);
}

/* Pages are told by their first bytes where those are coming, else by their label. */
static bool is_page_by_label(const struct get *get, const struct ncref_reply *reply)
{
    struct ncref_identity pinned;
    if (reply->media != NCREF_MEDIA_HTML || !has_exact_length(get->request))
        return false;
    return !ncref_pin_get(get->request->pin, &pinned) || !reply->has_range ||
           pinned.size != reply->identity.size;
}

static enum ncref_verdict conclude_with(struct get *get, enum ncref_outcome outcome)
{
    get->outcome = outcome;
    return NCREF_COMPLETE;
}

static enum ncref_verdict start(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct get *get = get_of(call);
    const struct ncref_request *request = get->request;
    if (is_page_by_label(get, reply))
        return ncref_fail_as_page(call);
    if (reply->status != 200 && reply->status != 206) /* 202: a tape is being fetched */
        return NCREF_CALL_FAIL(call, reply->status == 202 ? NCREF_PASSING : NCREF_LASTING,
                               NCREF_EFETCH, "HTTP %d instead of the data", reply->status);
    if (reply->is_malformed)
        return NCREF_CALL_FAIL(call, NCREF_LASTING, NCREF_EFETCH,
                               "the reply's Content-Range or Content-Length is malformed");
    if (reply->coding[0] && !(request->flags & NCREF_ANY_CODING))
        return NCREF_CALL_FAIL(call, NCREF_LASTING, NCREF_EFETCH,
                               "the reply has Content-Encoding %s, so its bytes are not the "
                               "file's; store or serve the object without that header",
                               reply->coding);

    bool is_part = reply->status == 206 || reply->has_range;
    if ((is_part ? check_part(get, reply) : check_whole(get, reply)) != NC_NOERR)
        return NCREF_LASTING;
    if (request->unless && request->unless->etag[0] && request->identity.etag[0] &&
        ncref_identity_check(request->unless, &request->identity, call->err) == NC_NOERR)
        return conclude_with(get, NCREF_GOT_UNCHANGED);
    get->attempt.needs_sniff = !is_part || (reply->first == 0 && !has_exact_length(request));
    get->attempt.is_html = reply->media == NCREF_MEDIA_HTML;
    return NCREF_GO_ON;
}

/* Before `accepts` has agreed, or while the size is unknown, the body grows with what comes. */
static int make_room(struct get *get, uint64_t needed)
{
    struct ncref_request *request = get->request;
    uint64_t size = get->wanted != UNKNOWN && get->is_accepted ? get->wanted : needed;
    if (size <= request->body.size)
        return NC_NOERR;
    if (request->span == NCREF_SPAN_WHOLE)
        NCREF_TRY(ncref_request_check_size(request, size, get->call.err));
    if (size > NCREF_GIB && size > ncref_share_memory_bytes())
        return NCREF_FAIL(get->call.err, NC_ENOMEM, "the reply is larger than the memory");
    return ncref_block_resize(&request->body, size, get->call.err);
}

static bool is_declined(struct get *get)
{
    const struct ncref_request *request = get->request;
    if (!get->is_accepted)
        get->is_accepted =
            request->accepts(request->body.data, ncref_min(get->received, ACCEPTS_BYTES));
    return !get->is_accepted;
}

static enum ncref_verdict complete(struct get *get)
{
    struct ncref_request *request = get->request;
    if (ncref_block_resize(&request->body, get->received, get->call.err) != NC_NOERR)
        return NCREF_LASTING;
    if (is_declined(get))
        return conclude_with(get, NCREF_GOT_DECLINED);
    if (ncref_pin_check(request->pin, &request->identity, get->call.err) != NC_NOERR)
        return NCREF_LASTING;
    return conclude_with(get, NCREF_GOT_BYTES);
}

static enum ncref_verdict sniff(struct get *get, const uint8_t *bytes, size_t size)
{
    const struct ncref_request *request = get->request;
    struct ncref_slice text = {(const char *)bytes, ncref_min(size, ACCEPTS_BYTES)};
    get->attempt.needs_sniff = false;
    if ((request->flags & NCREF_MAY_BE_PAGE) || !ncref_looks_like_page(text, get->attempt.is_html))
        return NCREF_GO_ON;
    /* A folder's index page is no failure to someone who only asks what is there. */
    if (request->accepts && (request->flags & NCREF_PROBE))
        return conclude_with(get, NCREF_GOT_DECLINED);
    return ncref_fail_as_page(&get->call);
}

static enum ncref_verdict take(struct ncref_call *call, const uint8_t *bytes, size_t size)
{
    struct get *get = get_of(call);
    enum ncref_verdict verdict = get->attempt.needs_sniff ? sniff(get, bytes, size) : NCREF_GO_ON;
    if (verdict != NCREF_GO_ON)
        return verdict;
    size_t skipped = ncref_min(size, get->attempt.to_skip);
    get->attempt.to_skip -= skipped;
    size_t count = ncref_min(size - skipped, get->attempt.expected - get->received);
    if (count < size - skipped && !get->attempt.has_surplus)
        return NCREF_CALL_FAIL(call, NCREF_LASTING, NCREF_EFETCH,
                               "the reply is longer than its headers say");
    if (count == 0)
        return NCREF_GO_ON;

    if (make_room(get, get->received + count) != NC_NOERR)
        return NCREF_LASTING;
    memcpy(get->request->body.data + get->received, bytes + skipped, count);
    get->received += count;
    if (get->received > get->most_received) {
        get->most_received = get->received;
        call->made_progress = true;
    }
    if (get->received >= ACCEPTS_BYTES && is_declined(get))
        return conclude_with(get, NCREF_GOT_DECLINED);
    return get->attempt.has_surplus && get->received == get->wanted ? complete(get) : NCREF_GO_ON;
}

static enum ncref_verdict end(struct ncref_call *call, struct ncref_reply *reply)
{
    struct get *get = get_of(call);
    (void)reply;
    if (get->attempt.expected == UNKNOWN) {
        get->request->identity.size = get->received;
        return complete(get);
    }
    if (get->received < get->attempt.expected) {
        /* It ended in good order, so nothing says that the missing bytes are the last ones. */
        get->received = get->attempt.received_before;
        return NCREF_CALL_FAIL(call, NCREF_PASSING, NCREF_EFETCH,
                               "the reply is shorter than its headers say");
    }
    return get->received < get->wanted ? NCREF_ASK_AGAIN : complete(get);
}

static enum ncref_verdict refused_range(struct get *get, const struct ncref_reply *reply)
{
    struct ncref_request *request = get->request;
    if (request->span == NCREF_SPAN_START &&
        (get->received == 0 || !get->has_identity || request->identity.size == UNKNOWN)) {
        request->identity.size = get->received; /* the object ends here */
        return complete(get);
    }
    if (check_size(get, &reply->identity) != NC_NOERR)
        return NCREF_LASTING;
    return NCREF_CALL_FAIL(&get->call, NCREF_LASTING, NCREF_EFETCH,
                           "HTTP 416, the range lies outside the target, so that is truncated or "
                           "not the file that was scanned");
}

/* How web servers say that a name is a folder's. */
static bool redirects_to_folder(const struct ncref_call *call, const struct ncref_reply *reply)
{
    size_t size = strlen(call->url);
    return reply->redirect && strncmp(reply->redirect, call->url, size) == 0 &&
           strcmp(reply->redirect + size, "/") == 0;
}

static enum ncref_verdict refused(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct get *get = get_of(call);
    struct ncref_request *request = get->request;
    struct ncref_identity pinned;
    if (reply->status == 304 && request->unless && request->unless->etag[0]) {
        request->identity = *request->unless;
        return conclude_with(get, NCREF_GOT_UNCHANGED);
    }
    if (request->accepts && (request->flags & NCREF_PROBE) && redirects_to_folder(call, reply))
        return conclude_with(get, NCREF_GOT_DECLINED);
    if (reply->status == 416)
        return refused_range(get, reply);
    if ((request->flags & NCREF_MAY_BE_ABSENT) && get->most_received == 0 &&
        ncref_proves_absence(call, reply) && !ncref_pin_get(request->pin, &pinned))
        return conclude_with(get, NCREF_GOT_ABSENT);
    return NCREF_GO_ON;
}

static struct ncref_request_subject subject(const struct ncref_call *call)
{
    return ncref_request_subject(get_of(call)->request);
}

static void detach_locked(struct ncref_call *call)
{
    get_of(call)->request->transfer = NULL;
}

static void finish(struct ncref_call *call)
{
    struct get *get = get_of(call);
    struct ncref_request *request = get->request;
    enum ncref_outcome outcome = call->verdict == NCREF_COMPLETE ? get->outcome : NCREF_GOT_ERROR;
    if (call->verdict == NCREF_CANCELLED)
        outcome = NCREF_GOT_CANCELLED;
    free(get);
    ncref_request_finish(request, outcome);
}

static const struct ncref_call_kind get_kind = {
    .prepare = prepare,
    .start = start,
    .take = take,
    .end = end,
    .refused = refused,
    .subject = subject,
    .detach_locked = detach_locked,
    .finish = finish,
};

bool ncref_http_submit(struct ncref_request *request)
{
    if (ncref_network_start(&request->error) != NC_NOERR)
        return false;
    struct get *get = malloc(sizeof *get);
    if (!get) {
        (void)NCREF_FAIL_MEMORY(&request->error);
        return false;
    }
    *get = (struct get){.call = {.kind = &get_kind,
                                 .location = request->location,
                                 .err = &request->error,
                                 .priority = request->priority,
                                 .is_probe = request->flags & NCREF_PROBE,
                                 .may_be_remapped = request->span != NCREF_SPAN_START},
                        .request = request,
                        .is_accepted = !request->accepts};
    start_over(get);
    ncref_io_lock();
    get->call.is_pinned = request->pin && request->pin->is_set;
    ncref_transfer_attach_locked(&get->call.transfer, request);
    ncref_network_submit_locked(&get->call);
    ncref_io_unlock();
    return true;
}
