#include "read/validate/guard.h"

#include "base/crc32c.h"
#include "io/location.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>

#define REQUESTS_AT_ONCE 128
/* Reads of a local file are cheap enough to check more than a sample, once its time has changed. */
#define MOST_LOCAL_READS 1024

struct check_request {
    struct ncref_request request;
    size_t digest;
};

/* A pass over some of the fingerprint's digests, in rounds of requests. */
struct check {
    struct ncref_guard *guard;
    struct ncref_link waiters;
    struct ncref_link among_checks;
    bool is_cancelled;
    uint64_t chosen;   /* a bit for each digest */
    size_t digest;     /* all before this one, */
    uint64_t position; /* and its bytes before this, have been asked for */
    uint32_t checksums[NCREF_MOST_DIGESTS];
    size_t unfinished;
    size_t count;
    struct check_request requests[];
};

struct ncref_guard {
    struct ncref_guards *guards;
    const char *location;
    struct ncref_pin *pin;
    bool is_local;
    struct ncref_fingerprint fingerprint; /* fixed */
    bool is_same_version;                 /* by its size, and its ETag or time */
    bool has_passed;
    struct check *check;
};

int ncref_guard_new(struct ncref_guards *guards, const char *line, const char *location,
                    struct ncref_pin *pin, struct ncref_guard **guard, struct ncref_error *err)
{
    *guard = malloc(sizeof **guard);
    if (*guard == NULL)
        return NCREF_FAIL_MEMORY(err);
    **guard = (struct ncref_guard){.guards = guards,
                                   .location = location,
                                   .pin = pin,
                                   .is_local = ncref_location_is_local(location)};
    int status = ncref_fingerprint_parse(line, &(*guard)->fingerprint, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", ncref_location_shown(location).text);
    return status;
}

void ncref_guard_free(struct ncref_guard *guard)
{
    if (guard != NULL)
        ncref_fingerprint_reset(&guard->fingerprint);
    free(guard);
}

static void cancel(struct check *check)
{
    check->is_cancelled = true;
    for (size_t i = 0; i < check->count; i++)
        ncref_io_cancel(&check->requests[i].request);
}

static int compare_checksums(const struct check *check, struct ncref_error *err)
{
    const struct ncref_guard *guard = check->guard;
    for (size_t i = 0; i < guard->fingerprint.digest_count; i++)
        if (check->chosen >> i & 1)
            NCREF_TRY(ncref_digest_check(&guard->fingerprint.digests[i], guard->location,
                                         check->checksums[i], err));
    return NC_NOERR;
}

/* A failure is not kept, so the next read tries again. */
static void end_check(struct check *check, const struct ncref_error *failure)
{
    struct ncref_guard *guard = check->guard;
    struct ncref_error err;
    guard->check = NULL;
    ncref_list_remove(&check->among_checks);
    if (failure == NULL && compare_checksums(check, &err) != NC_NOERR)
        failure = &err;
    guard->has_passed |= failure == NULL;
    while (!ncref_list_is_empty(&check->waiters))
        ncref_waiter_resume(check->waiters.next, failure);
    ncref_background_end(guard->guards->background);
    free(check);
}

static void start_round(struct check *check);

static void end_round(struct check *check)
{
    const struct ncref_range_digest *digests = check->guard->fingerprint.digests;
    struct ncref_error failure = {0};
    for (size_t i = 0; i < check->count; i++) {
        struct ncref_request *request = &check->requests[i].request;
        size_t digest = check->requests[i].digest;
        if (request->outcome == NCREF_GOT_BYTES)
            check->checksums[digest] = ncref_ranges_checksum(
                &digests[digest].ranges, check->checksums[digest],
                (struct ncref_range){request->offset, request->length}, request->body.data);
        else if (request->outcome == NCREF_GOT_ERROR && failure.code == NC_NOERR)
            failure = request->error;
        else
            check->is_cancelled = true;
        ncref_block_reset(&request->body);
    }
    if (failure.code == NC_NOERR && check->is_cancelled)
        ncref_error_set(&failure, NCREF_EFETCH, "the request was cancelled");
    if (failure.code == NC_NOERR) {
        start_round(check);
        return;
    }
    ncref_error_prefix(&failure, "cannot tell whether the file has changed since it was scanned");
    end_check(check, &failure);
}

static void on_request_done(struct ncref_request *request)
{
    struct check *check = request->context;
    ncref_engine_lock();
    if (--check->unfinished == 0)
        end_round(check);
    ncref_engine_unlock();
}

/* Empty after the last. */
static struct ncref_range next_request(struct check *check)
{
    const struct ncref_fingerprint *fingerprint = &check->guard->fingerprint;
    for (; check->digest < fingerprint->digest_count; check->digest++, check->position = 0) {
        struct ncref_range range =
            ncref_ranges_next_request(&fingerprint->digests[check->digest].ranges, check->position);
        check->position = ncref_range_end(range);
        if ((check->chosen >> check->digest & 1) && range.length > 0)
            return range;
    }
    return (struct ncref_range){0};
}

static void start_round(struct check *check)
{
    struct ncref_guard *guard = check->guard;
    for (check->count = 0; check->count < REQUESTS_AT_ONCE; check->count++) {
        struct ncref_range range = next_request(check);
        if (range.length == 0)
            break;
        check->requests[check->count] =
            (struct check_request){.digest = check->digest,
                                   .request = {.location = guard->location,
                                               .offset = range.offset,
                                               .length = range.length,
                                               .pin = guard->pin,
                                               .done = on_request_done,
                                               .context = check}};
        ncref_io_submit(guard->guards->settings, &check->requests[check->count].request);
    }
    check->unfinished = check->count;
    if (check->count == 0)
        end_check(check, NULL);
}

/* Null without memory. The caller starts its first round. */
static struct check *new_check(struct ncref_guard *guard, size_t budget)
{
    const struct ncref_fingerprint *fingerprint = &guard->fingerprint;
    uint64_t chosen = ncref_fingerprint_choose(fingerprint, budget, !guard->is_same_version);
    size_t count = 0;
    for (size_t i = 0; i < fingerprint->digest_count; i++)
        count += chosen >> i & 1 ? ncref_ranges_count_requests(&fingerprint->digests[i].ranges) : 0;
    struct check *check =
        calloc(1, sizeof *check + ncref_min(count, REQUESTS_AT_ONCE) * sizeof *check->requests);
    if (check == NULL)
        return NULL;
    check->guard = guard;
    check->chosen = chosen;
    ncref_list_init(&check->waiters);
    ncref_list_append(&guard->guards->checks, &check->among_checks);
    guard->guards->background->count++;
    return guard->check = check;
}

static void start_check(struct ncref_guard *guard, size_t budget)
{
    if (!guard->has_passed && guard->check == NULL && new_check(guard, budget) != NULL)
        start_round(guard->check);
}

static void await_check(struct ncref_guard *guard, size_t budget, struct ncref_waiter *waiter)
{
    struct ncref_error err;
    if (guard->has_passed) {
        waiter->resume(waiter, NULL);
    } else if (guard->check != NULL) {
        ncref_list_append(&guard->check->waiters, &waiter->link);
    } else if (!guard->guards->background->is_closing && new_check(guard, budget) != NULL) {
        ncref_list_append(&guard->check->waiters, &waiter->link);
        start_round(guard->check);
    } else {
        (void)NCREF_FAIL_MEMORY(&err);
        waiter->resume(waiter, &err);
    }
}

/* A set's targets were mostly copied together or not at all. Before any has shown which, a file
 * that was scanned on disk (no server tells fractions of a second) is now elsewhere. */
static bool is_likely_another_version(const struct ncref_guard *guard)
{
    if (guard->guards->last_version != NCREF_VERSION_UNSEEN)
        return guard->guards->last_version == NCREF_VERSION_OTHER;
    return guard->fingerprint.identity.modified_ns % NCREF_SECOND_NS != 0;
}

void ncref_guard_expect(struct ncref_guard *guard)
{
    if (guard != NULL && !guard->is_local && is_likely_another_version(guard))
        start_check(guard, NCREF_CHECK_REQUESTS);
}

void ncref_guard_await(struct ncref_guard *guard, const struct ncref_identity *now, bool is_first,
                       struct ncref_waiter *waiter)
{
    struct ncref_error err;
    if (ncref_fingerprint_check_size(&guard->fingerprint, guard->location, now, &err)) {
        waiter->resume(waiter, &err);
        return;
    }
    bool is_same = guard->is_same_version = ncref_fingerprint_matches(&guard->fingerprint, now);
    if (is_first)
        guard->guards->last_version = is_same ? NCREF_VERSION_SCANNED : NCREF_VERSION_OTHER;
    /* Programs can set a local file's time, and some that overwrite files do. */
    guard->has_passed |= is_same && !guard->is_local;
    await_check(guard, guard->is_local && !is_same ? MOST_LOCAL_READS : NCREF_CHECK_REQUESTS,
                waiter);
}

void ncref_guard_expect_sample(struct ncref_guard *guard)
{
    start_check(guard, 1);
}

void ncref_guard_await_sample(struct ncref_guard *guard, struct ncref_waiter *waiter)
{
    await_check(guard, 1, waiter);
}

void ncref_guards_cancel(struct ncref_guards *guards)
{
    NCREF_LIST_EACH (link, &guards->checks)
        cancel(NCREF_CONTAINER_OF(link, struct check, among_checks));
}

void ncref_guards_abandon(struct ncref_guards *guards)
{
    NCREF_LIST_EACH (link, &guards->checks)
        NCREF_CONTAINER_OF(link, struct check, among_checks)->guard->check = NULL;
    ncref_list_init(&guards->checks);
}

bool ncref_guard_has_blocks(const struct ncref_guard *guard)
{
    return guard != NULL && guard->fingerprint.blocks.count > 0;
}

struct ncref_range ncref_guard_widen(const struct ncref_guard *guard, struct ncref_range range)
{
    if (!ncref_guard_has_blocks(guard) || range.length == 0)
        return range;
    const struct ncref_ranges *blocks = &guard->fingerprint.blocks;
    uint64_t end = ncref_range_end(range);
    size_t first = ncref_ranges_seek(blocks, range.offset);
    size_t last = ncref_ranges_seek(blocks, end - 1);
    if (first < blocks->count)
        range.offset = ncref_min(range.offset, blocks->items[first].offset);
    if (last < blocks->count && blocks->items[last].offset < end)
        end = ncref_range_end(blocks->items[last]);
    return (struct ncref_range){range.offset, end - range.offset};
}

int ncref_guard_verify(const struct ncref_guard *guard, uint64_t offset,
                       const struct ncref_block *bytes, struct ncref_error *err)
{
    const struct ncref_ranges *blocks = &guard->fingerprint.blocks;
    for (size_t i = ncref_ranges_seek(blocks, offset);
         i < blocks->count && ncref_range_end(blocks->items[i]) <= offset + bytes->size; i++) {
        struct ncref_range block = blocks->items[i];
        if (block.offset >= offset &&
            ncref_crc32c(0, bytes->data + (block.offset - offset), block.length) !=
                guard->fingerprint.block_checksums[i])
            return NCREF_FAIL(err, NCREF_EFETCH,
                              "%s has changed since it was scanned: the %" PRIu64
                              " bytes at offset %" PRIu64 " do not have their checksum",
                              ncref_location_shown(guard->location).text, block.length,
                              block.offset);
    }
    return NC_NOERR;
}
