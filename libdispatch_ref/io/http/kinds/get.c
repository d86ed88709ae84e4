/* Read requests over HTTP: what to ask for, and taking in the reply.
 * A reply that brings only a part is followed by a request for the rest. */
#include "io/http/kinds/get.h"

#include "base/checked.h"
#include "io/gunzip.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UNKNOWN NCREF_SIZE_UNKNOWN
#define INFLATED_PIECE_BYTES (32 * NCREF_KIB)
/* Up to this much before a suffix is cheaper to receive than two more round trips. */
#define MOST_BYTES_BEFORE_SUFFIX (64 * NCREF_KIB)
/* Fewer may be transient failures. */
#define SUFFIX_REFUSALS_TO_GIVE_UP 3

static struct ncref_get *get_of(const struct ncref_call *call)
{
    return NCREF_CONTAINER_OF(call, struct ncref_get, call);
}

/* The parts of an object that has no version might come from two different ones. */
static bool can_resume(const struct ncref_get *get)
{
    const struct ncref_identity *identity = &get->call.request->identity;
    return ncref_has_exact_length(get->call.request) ||
           (get->wanted != UNKNOWN && (identity->etag[0] || identity->modified_ns));
}

static void prepare(struct ncref_call *call, struct ncref_headers *headers)
{
    struct ncref_get *get = get_of(call);
    const struct ncref_request *request = get->call.request;
    bool follows_good_reply = get->attempt.expected == get->received;
    if (get->avoids_range || get->received == get->wanted ||
        (!can_resume(get) && !follows_good_reply) ||
        (get->received == 0 && request->span != NCREF_SPAN_SUFFIX))
        ncref_get_start_over(get);
    memset(&get->attempt, 0, sizeof get->attempt);
    get->attempt.expected = UNKNOWN;
    get->attempt.received_before = get->received;
    get->attempt.asks_range =
        !get->avoids_range && (request->span != NCREF_SPAN_WHOLE || get->received > 0);
    get->avoids_suffix |= call->service->lacks_suffix_ranges ||
                          call->host->habits.suffix_refusals >= SUFFIX_REFUSALS_TO_GIVE_UP;
    get->attempt.asks_size = get->start == UNKNOWN && get->avoids_suffix;
    get->attempt.asks_suffix = get->start == UNKNOWN && !get->avoids_suffix;
    ncref_gunzip_free(get->gunzip);
    get->gunzip = NULL;

    char range[64] = "bytes=0-0";
    if (get->start != UNKNOWN)
        (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64,
                       get->start + get->received,
                       ncref_min(get->start + get->wanted, INT64_MAX) - 1);
    else if (get->attempt.asks_suffix)
        (void)snprintf(range, sizeof range, "bytes=-%" PRIu64, get->wanted);
    if (get->attempt.asks_range)
        ncref_headers_add(headers, "range", range);
    if (request->unless && request->unless->etag[0] && get->received == 0)
        ncref_headers_add(headers, "if-none-match", request->unless->etag);
}

/* Pages are told by their first bytes where those are coming, else by their label. */
static bool is_page_by_label(const struct ncref_get *get, const struct ncref_reply *reply)
{
    struct ncref_identity pinned;
    if (reply->media != NCREF_MEDIA_HTML || !ncref_has_exact_length(get->call.request))
        return false;
    return !ncref_pin_get(get->call.request->pin, &pinned) || !reply->has_range ||
           pinned.size != reply->identity.size;
}

static enum ncref_verdict conclude_with(struct ncref_get *get, enum ncref_outcome outcome)
{
    get->outcome = outcome;
    return NCREF_COMPLETE;
}

static enum ncref_verdict ask_without_range(struct ncref_get *get)
{
    get->avoids_range = true;
    return NCREF_ASK_AGAIN;
}

static enum ncref_verdict ask_without_suffix(struct ncref_get *get)
{
    get->call.host->habits.suffix_refusals++;
    get->avoids_suffix = true;
    ncref_get_start_over(get);
    return NCREF_ASK_AGAIN;
}

/* The offsets of a reference may count the stored bytes or the inflated ones, so only a whole
 * object and the parts of a chunk can be read through gzip. */
static bool can_inflate(const struct ncref_get *get, const struct ncref_reply *reply)
{
    return (strcasecmp(reply->coding, "gzip") == 0 || strcasecmp(reply->coding, "x-gzip") == 0) &&
           (get->call.request->span == NCREF_SPAN_WHOLE || get->call.request->object_bytes > 0);
}

static enum ncref_verdict start_coded(struct ncref_get *get, const struct ncref_reply *reply,
                                      bool is_part)
{
    if (!can_inflate(get, reply) || (is_part && !get->attempt.asks_range))
        return NCREF_CALL_FAIL(&get->call, NCREF_PERMANENT, NCREF_EFETCH,
                               "the reply has Content-Encoding %s, so its bytes are not the "
                               "file's; store or serve the object without that header",
                               reply->coding);
    if (is_part)
        return ask_without_range(get);
    get->gunzip = ncref_gunzip_new();
    int status =
        get->gunzip ? ncref_get_check_unsized(get, reply) : NCREF_FAIL_MEMORY(get->call.err);
    return status == NC_NOERR ? NCREF_CONTINUE : NCREF_PERMANENT;
}

static enum ncref_verdict check_headers(struct ncref_get *get, const struct ncref_reply *reply)
{
    struct ncref_call *call = &get->call;
    struct ncref_request *request = call->request;
    if (is_page_by_label(get, reply))
        return ncref_fail_as_page(call);
    if (reply->status != 200 && reply->status != 206) /* 202: a tape is being fetched */
        return NCREF_CALL_FAIL(call, reply->status == 202 ? NCREF_TRANSIENT : NCREF_PERMANENT,
                               NCREF_EFETCH, "HTTP %d instead of the data", reply->status);
    if (reply->is_malformed)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH,
                               "the reply's Content-Range or Content-Length is malformed");

    bool is_part = reply->status == 206 || reply->has_range;
    get->attempt.needs_sniff = !is_part || (reply->first == 0 && !ncref_has_exact_length(request));
    get->attempt.is_html = reply->media == NCREF_MEDIA_HTML;
    request->is_whole = !is_part;
    request->has_coding = reply->coding[0] != '\0';
    request->is_coded = request->has_coding || (reply->status == 200 && reply->length == UNKNOWN);
    if (request->has_coding && !(request->flags & NCREF_ANY_CODING))
        return start_coded(get, reply, is_part);
    int status = is_part ? ncref_get_check_part(get, reply) : ncref_get_check_whole(get, reply);
    return status == NC_NOERR ? NCREF_CONTINUE : NCREF_PERMANENT;
}

static enum ncref_verdict start(struct ncref_call *call, const struct ncref_reply *reply)
{
    struct ncref_get *get = get_of(call);
    const struct ncref_request *request = get->call.request;
    /* Breaking the reply off also ends its connection, which may be tied to that back end. */
    if (ncref_get_should_seek_copy(get, &reply->identity))
        return NCREF_ASK_AGAIN;
    enum ncref_verdict verdict = check_headers(get, reply);
    if (get->attempt.asks_suffix) {
        if ((verdict == NCREF_PERMANENT && call->err->code == NCREF_EFETCH) ||
            get->attempt.to_skip > MOST_BYTES_BEFORE_SUFFIX)
            return ask_without_suffix(get);
        if (reply->has_range)
            call->host->habits.suffix_refusals = 0;
    }
    if (verdict == NCREF_CONTINUE && request->unless && request->unless->etag[0] &&
        request->identity.etag[0] &&
        ncref_identity_check(request->unless, &request->identity, call->err) == NC_NOERR)
        return conclude_with(get, NCREF_GOT_UNCHANGED);
    return verdict;
}

/* Before `accepts` has agreed, or while the size is unknown, the body grows with what comes. */
static int make_room(struct ncref_get *get, uint64_t needed)
{
    struct ncref_request *request = get->call.request;
    uint64_t size = get->wanted != UNKNOWN && get->is_accepted ? get->wanted : needed;
    if (size <= request->body.size)
        return NC_NOERR;
    if (request->span == NCREF_SPAN_WHOLE)
        NCREF_TRY(ncref_request_check_size(request, size, get->call.err));
    if (size > NCREF_GIB && size > ncref_memory_available())
        return NCREF_FAIL(get->call.err, NC_ENOMEM, "the reply is larger than the memory");
    return ncref_block_resize(&request->body, size, get->call.err);
}

static bool is_declined(struct ncref_get *get)
{
    const struct ncref_request *request = get->call.request;
    if (!get->is_accepted)
        get->is_accepted = request->accepts(request, ncref_min(get->received, NCREF_SNIFFED_BYTES));
    return !get->is_accepted;
}

static enum ncref_verdict complete(struct ncref_get *get)
{
    struct ncref_request *request = get->call.request;
    if (ncref_block_resize(&request->body, get->received, get->call.err) != NC_NOERR)
        return NCREF_PERMANENT;
    if (is_declined(get))
        return conclude_with(get, NCREF_GOT_DECLINED);
    if (ncref_pin_check(request->pin, &request->identity, get->call.err) == NC_NOERR)
        return conclude_with(get, NCREF_GOT_BYTES);
    ncref_get_start_over(get);
    return ncref_get_should_seek_copy(get, &request->identity) ? NCREF_ASK_AGAIN : NCREF_PERMANENT;
}

static enum ncref_verdict sniff(struct ncref_get *get, const uint8_t *bytes, size_t size)
{
    const struct ncref_request *request = get->call.request;
    struct ncref_slice text = {(const char *)bytes, ncref_min(size, NCREF_SNIFFED_BYTES)};
    get->attempt.needs_sniff = false;
    if ((request->flags & NCREF_MAY_BE_PAGE) || !ncref_looks_like_page(text, get->attempt.is_html))
        return NCREF_CONTINUE;
    /* A folder's index page is no failure to someone who only asks what is there. */
    if (request->accepts && (request->flags & NCREF_PROBE))
        return conclude_with(get, NCREF_GOT_DECLINED);
    return ncref_fail_as_page(&get->call);
}

static enum ncref_verdict take_plain(struct ncref_get *get, const uint8_t *bytes, size_t size)
{
    struct ncref_call *call = &get->call;
    enum ncref_verdict verdict =
        get->attempt.needs_sniff ? sniff(get, bytes, size) : NCREF_CONTINUE;
    if (verdict != NCREF_CONTINUE)
        return verdict;
    get->attempt.seen += size;
    uint64_t object_bytes = get->call.request->object_bytes;
    if (get->attempt.is_unsized && object_bytes > 0 && get->attempt.seen > object_bytes)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH,
                               "the object is larger than the %" PRIu64 " bytes of its chunk",
                               object_bytes);
    size_t skipped = ncref_min(size, get->attempt.to_skip);
    get->attempt.to_skip -= skipped;
    size_t count = ncref_min(size - skipped, get->attempt.expected - get->received);
    if (count < size - skipped && !get->attempt.has_surplus && !get->attempt.is_unsized)
        return NCREF_CALL_FAIL(call, NCREF_PERMANENT, NCREF_EFETCH,
                               "the reply is longer than its headers say");
    if (count == 0)
        return NCREF_CONTINUE;

    if (make_room(get, get->received + count) != NC_NOERR)
        return NCREF_PERMANENT;
    memcpy(get->call.request->body.data + get->received, bytes + skipped, count);
    get->received += count;
    if (get->received > get->most_received) {
        get->most_received = get->received;
        call->made_progress = true;
    }
    if (get->received >= NCREF_SNIFFED_BYTES && is_declined(get))
        return conclude_with(get, NCREF_GOT_DECLINED);
    return get->attempt.has_surplus && get->received == get->wanted ? complete(get)
                                                                    : NCREF_CONTINUE;
}

static enum ncref_verdict take_gzip(struct ncref_get *get, const uint8_t *bytes, size_t size)
{
    uint8_t piece[INFLATED_PIECE_BYTES];
    enum ncref_verdict verdict = NCREF_CONTINUE;
    for (bool has_more = true; has_more && verdict == NCREF_CONTINUE;) {
        size_t used = size;
        size_t made = sizeof piece;
        struct ncref_error fault;
        if (ncref_gunzip_step(get->gunzip, bytes, &used, piece, &made, &fault) != NC_NOERR)
            return NCREF_CALL_FAIL(
                &get->call, NCREF_PERMANENT, fault.code == NC_ENOMEM ? NC_ENOMEM : NCREF_EFETCH,
                "the reply has Content-Encoding gzip, but does not inflate: %s", fault.text);
        bytes += used;
        size -= used;
        has_more = size > 0 || (made == sizeof piece && !ncref_gunzip_is_complete(get->gunzip));
        if (made > 0)
            verdict = take_plain(get, piece, made);
    }
    return verdict;
}

static enum ncref_verdict take(struct ncref_call *call, const uint8_t *bytes, size_t size)
{
    struct ncref_get *get = get_of(call);
    return get->gunzip ? take_gzip(get, bytes, size) : take_plain(get, bytes, size);
}

static enum ncref_verdict end(struct ncref_call *call, struct ncref_reply *reply)
{
    struct ncref_get *get = get_of(call);
    struct ncref_identity *identity = &get->call.request->identity;
    if (get->gunzip && !ncref_gunzip_is_complete(get->gunzip))
        return NCREF_CALL_FAIL(call, reply->length == UNKNOWN ? NCREF_TRANSIENT : NCREF_PERMANENT,
                               NCREF_EFETCH,
                               "the reply has Content-Encoding gzip, and its stream is cut short");
    if (get->attempt.is_unsized || get->attempt.expected == UNKNOWN) {
        identity->size = get->attempt.seen;
        return ncref_get_check_size(get, identity) == NC_NOERR ? complete(get) : NCREF_PERMANENT;
    }
    if (get->received < get->attempt.expected) {
        /* It ended in good order, so nothing says that the missing bytes are the last ones. */
        get->received = get->attempt.received_before;
        return NCREF_CALL_FAIL(call, NCREF_TRANSIENT, NCREF_EFETCH,
                               "the reply is shorter than its headers say");
    }
    return get->received < get->wanted ? NCREF_ASK_AGAIN : complete(get);
}

/* Status 416 means that the object is too short, or that the server gives no ranges of it. */
static enum ncref_verdict refused_range(struct ncref_get *get, const struct ncref_reply *reply)
{
    struct ncref_request *request = get->call.request;
    uint64_t size = reply->identity.size;
    bool is_too_short = ncref_reply_has_code(reply, "InvalidRange");
    if (!get->attempt.asks_range)
        return NCREF_CONTINUE;
    if (request->span == NCREF_SPAN_START &&
        (get->received > 0 ? request->identity.size == UNKNOWN : is_too_short || size == 0)) {
        request->identity.size = get->received; /* the object ends here */
        return complete(get);
    }
    /* The whole object's headers tell which, and whether it is short because it is compressed. */
    if (request->object_bytes > 0 || !ncref_has_exact_length(request) ||
        (size == UNKNOWN && !is_too_short)) {
        get->range_was_refused = request->span != NCREF_SPAN_WHOLE;
        return ask_without_range(get);
    }
    if (size != UNKNOWN)
        (void)ncref_get_explain_refusal(get, &reply->identity);
    else
        ncref_error_set(get->call.err, NCREF_EFETCH,
                        "HTTP 416, the range lies outside the target, so that is truncated or "
                        "not the file that was scanned");
    return NCREF_PERMANENT;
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
    struct ncref_get *get = get_of(call);
    struct ncref_request *request = get->call.request;
    call->is_in_bucket |= reply->code[0] && ncref_call_is_at_first_host(call);
    /* An OPeNDAP server may refuse its bare URL with any other status. */
    if ((request->flags & NCREF_PROBE) && (request->flags & NCREF_LIKELY))
        call->is_probe = reply->status != 429 && reply->status != 503;
    if (reply->status == 304 && request->unless && request->unless->etag[0]) {
        request->identity = *request->unless;
        return conclude_with(get, NCREF_GOT_UNCHANGED);
    }
    if (request->accepts && (request->flags & NCREF_PROBE) && redirects_to_folder(call, reply))
        return conclude_with(get, NCREF_GOT_DECLINED);
    /* Servers that do not know the form answer with any of these. */
    if (get->attempt.asks_suffix && (reply->status == 400 || reply->status == 416 ||
                                     reply->status == 500 || reply->status == 501))
        return ask_without_suffix(get);
    if (reply->status == 416)
        return refused_range(get, reply);
    if ((request->flags & NCREF_MAY_BE_ABSENT) && get->most_received == 0 &&
        ncref_proves_absence(call, reply) && !ncref_pin_get(request->pin, NULL))
        return conclude_with(get, NCREF_GOT_ABSENT);
    return NCREF_CONTINUE;
}

static void finish(struct ncref_call *call, struct ncref_jobs *jobs)
{
    struct ncref_get *get = get_of(call);
    enum ncref_outcome outcome = call->verdict == NCREF_COMPLETE ? get->outcome : NCREF_GOT_ERROR;
    if (call->verdict == NCREF_CANCELLED)
        outcome = NCREF_GOT_CANCELLED;
    call->request->is_in_bucket = call->is_in_bucket;
    ncref_jobs_push(jobs, ncref_request_end_job(call->request, outcome));
    ncref_gunzip_free(get->gunzip);
    free(get);
}

static const struct ncref_call_kind get_kind = {
    .prepare = prepare,
    .start = start,
    .take = take,
    .end = end,
    .refused = refused,
    .finish = finish,
};

int ncref_http_submit(struct ncref_request *request, const struct ncref_service *service)
{
    NCREF_TRY(ncref_network_start(&request->error));
    struct ncref_get *get = malloc(sizeof *get);
    if (!get)
        return NCREF_FAIL_MEMORY(&request->error);
    *get = (struct ncref_get){.is_accepted = !request->accepts};
    get->call = (struct ncref_call){
        .kind = &get_kind,
        .service = service,
        .location = request->location,
        .err = &request->error,
        .settings = request->settings,
        .is_probe = (request->flags & NCREF_PROBE) && !(request->flags & NCREF_LIKELY),
        .is_warm_up = request->flags & NCREF_WARM_UP,
        .request = request,
        .is_in_bucket = strncasecmp(request->location, "http", strlen("http")) != 0,
        .ticket = {.priority = request->priority,
                   .expected_bytes =
                       request->span == NCREF_SPAN_WHOLE ? request->likely_bytes : request->length,
                   .is_resumable = request->span == NCREF_SPAN_RANGE}};
    ncref_get_start_over(get);
    ncref_inbox_submit(&get->call);
    return NC_NOERR;
}
