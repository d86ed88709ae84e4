#include "read/guard.h"

#include "io/location.h"
#include "plugins/checksum.h"
#include "refs/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_REQUESTS 128
#define REQUEST_BYTES (256 * NCREF_KIB)
#define GAP_BYTES (16 * NCREF_KIB)
#define NANOSECONDS 1000000000

/* The pass over what the scan read, in rounds of requests. */
struct check {
    struct ncref_guard *guard;
    struct ncref_link waiters;
    struct ncref_link among_checks;
    bool is_cancelled;
    uint64_t position; /* all before it has been asked for */
    uint32_t checksum;
    size_t unfinished;
    size_t count;
    struct ncref_request requests[];
};

struct ncref_guard {
    struct ncref_reader *reader;
    struct ncref_target *target;
    struct ncref_fingerprint fingerprint; /* fixed */
    bool has_passed;
    bool has_checksum;
    uint32_t checksum; /* of the target as it is now */
    struct check *check;
};

int ncref_guard_new(struct ncref_reader *reader, const char *name, struct ncref_target *target,
                    struct ncref_error *err)
{
    if (!reader->has_fingerprints)
        NCREF_TRY(ncref_fingerprints_index(reader->dataset->store, &reader->fingerprints, err));
    reader->has_fingerprints = true;
    const char *line = ncref_map_get(&reader->fingerprints, name);
    if (line == NULL)
        return NC_NOERR;
    target->guard = calloc(1, sizeof *target->guard);
    if (target->guard == NULL)
        return NCREF_FAIL_MEMORY(err);
    target->guard->reader = reader;
    target->guard->target = target;
    int status = ncref_fingerprint_parse(line, &target->guard->fingerprint, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", ncref_location_shown(target->location).text);
    return status;
}

void ncref_guard_free(struct ncref_guard *guard)
{
    if (guard != NULL)
        ncref_fingerprint_reset(&guard->fingerprint);
    free(guard);
}

static void resume_all(struct ncref_link *waiters, const struct ncref_error *failure)
{
    while (!ncref_list_is_empty(waiters)) {
        struct ncref_guard_waiter *waiter =
            NCREF_CONTAINER_OF(waiters->next, struct ncref_guard_waiter, link);
        ncref_list_remove(&waiter->link);
        waiter->resume(waiter, failure);
    }
}

static void cancel(struct check *check)
{
    check->is_cancelled = true;
    for (size_t i = 0; i < check->count; i++)
        ncref_io_cancel(&check->requests[i]);
}

static int judge_checksum(struct ncref_guard *guard, struct ncref_error *err)
{
    int status = ncref_fingerprint_check_sum(&guard->fingerprint, guard->target->location,
                                             guard->checksum, err);
    guard->has_passed = status == NC_NOERR;
    return status;
}

/* A check that could not fetch leaves no verdict, so the next read tries again. */
static void end_check(struct check *check, const struct ncref_error *failure)
{
    struct ncref_guard *guard = check->guard;
    struct ncref_error err;
    guard->check = NULL;
    ncref_list_remove(&check->among_checks);
    guard->has_checksum = failure == NULL;
    guard->checksum = check->checksum;
    if (failure == NULL && !ncref_list_is_empty(&check->waiters) &&
        judge_checksum(guard, &err) != NC_NOERR)
        failure = &err;
    resume_all(&check->waiters, failure);
    ncref_reader_end_background_locked(guard->reader);
    free(check);
}

/* The next request: from the next scanned byte over those that follow closely. Empty at the end. */
static struct ncref_range next_request(const struct ncref_ranges *scanned, uint64_t position)
{
    size_t i = ncref_ranges_seek(scanned, position);
    if (i == scanned->count)
        return (struct ncref_range){position, 0};
    uint64_t start = ncref_max(position, scanned->items[i].offset);
    uint64_t limit = start + REQUEST_BYTES;
    uint64_t end = start;
    for (; i < scanned->count && scanned->items[i].offset < ncref_min(end + GAP_BYTES, limit); i++)
        end = ncref_min(ncref_range_end(scanned->items[i]), limit);
    return (struct ncref_range){start, end - start};
}

static void add_to_checksum(struct check *check, const struct ncref_request *request)
{
    const struct ncref_ranges *scanned = &check->guard->fingerprint.scanned;
    uint64_t end = request->offset + request->length;
    for (size_t i = ncref_ranges_seek(scanned, request->offset);
         i < scanned->count && scanned->items[i].offset < end; i++) {
        uint64_t from = ncref_max(scanned->items[i].offset, request->offset);
        uint64_t to = ncref_min(ncref_range_end(scanned->items[i]), end);
        check->checksum =
            ncref_crc32c(check->checksum, request->body.data + (from - request->offset), to - from);
    }
}

static void start_round(struct check *check);

static void end_round(struct check *check)
{
    struct ncref_error failure = {0};
    for (size_t i = 0; i < check->count; i++) {
        struct ncref_request *request = &check->requests[i];
        if (request->outcome == NCREF_GOT_BYTES)
            add_to_checksum(check, request);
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

static void start_round(struct check *check)
{
    struct ncref_guard *guard = check->guard;
    for (check->count = 0; check->count < MOST_REQUESTS; check->count++) {
        struct ncref_range range = next_request(&guard->fingerprint.scanned, check->position);
        if (range.length == 0)
            break;
        check->position = ncref_range_end(range);
        check->requests[check->count] = (struct ncref_request){.location = guard->target->location,
                                                               .offset = range.offset,
                                                               .length = range.length,
                                                               .pin = &guard->target->pin,
                                                               .done = on_request_done,
                                                               .context = check};
        check->requests[check->count].settings = guard->reader->dataset->store->settings;
        ncref_io_submit(&check->requests[check->count]);
    }
    check->unfinished = check->count;
    if (check->count == 0)
        end_check(check, NULL);
}

/* Null without memory. The caller starts its first round. */
static struct check *new_check(struct ncref_guard *guard)
{
    size_t count = 0;
    for (struct ncref_range range = next_request(&guard->fingerprint.scanned, 0);
         range.length > 0 && count < MOST_REQUESTS; count++)
        range = next_request(&guard->fingerprint.scanned, ncref_range_end(range));
    struct check *check = calloc(1, sizeof *check + count * sizeof *check->requests);
    if (check == NULL)
        return NULL;
    check->guard = guard;
    ncref_list_init(&check->waiters);
    ncref_list_append(&guard->reader->now.checks, &check->among_checks);
    guard->reader->now.background++;
    return guard->check = check;
}

/* A set's targets were mostly copied together or not at all. Before any has shown which, a file
 * that was scanned on disk (no server tells fractions of a second) is now elsewhere. */
static bool is_likely_another_version(const struct ncref_guard *guard)
{
    if (guard->reader->last_version != NCREF_VERSION_UNSEEN)
        return guard->reader->last_version == NCREF_VERSION_OTHER;
    return guard->fingerprint.identity.modified_ns % NANOSECONDS != 0;
}

void ncref_guard_expect(struct ncref_guard *guard)
{
    if (guard != NULL && !guard->has_passed && !guard->has_checksum && guard->check == NULL &&
        !guard->target->is_local && is_likely_another_version(guard) && new_check(guard) != NULL)
        start_round(guard->check);
}

/* Decides what can be decided without waiting. */
static int judge(struct ncref_guard *guard, const struct ncref_identity *now,
                 struct ncref_error *err)
{
    guard->has_passed = ncref_fingerprint_matches(&guard->fingerprint, now);
    guard->reader->last_version = guard->has_passed ? NCREF_VERSION_SCANNED : NCREF_VERSION_OTHER;
    if (guard->has_passed)
        return NC_NOERR;
    NCREF_TRY(ncref_fingerprint_check_size(&guard->fingerprint, guard->target->location, now, err));
    return guard->has_checksum ? judge_checksum(guard, err) : NC_NOERR;
}

void ncref_guard_await(struct ncref_guard *guard, const struct ncref_identity *now,
                       struct ncref_guard_waiter *waiter)
{
    struct ncref_error err;
    int status = guard->has_passed ? NC_NOERR : judge(guard, now, &err);
    if (status != NC_NOERR || guard->has_passed) {
        waiter->resume(waiter, status != NC_NOERR ? &err : NULL);
    } else if (guard->check != NULL) {
        ncref_list_append(&guard->check->waiters, &waiter->link);
    } else if (!guard->reader->now.is_closing && new_check(guard) != NULL) {
        ncref_list_append(&guard->check->waiters, &waiter->link);
        start_round(guard->check);
    } else {
        (void)NCREF_FAIL_MEMORY(&err);
        waiter->resume(waiter, &err);
    }
}

void ncref_guards_cancel(struct ncref_reader *reader)
{
    NCREF_LIST_EACH (link, &reader->now.checks)
        cancel(NCREF_CONTAINER_OF(link, struct check, among_checks));
}

void ncref_guards_forget(struct ncref_reader *reader)
{
    NCREF_LIST_EACH (link, &reader->now.checks)
        NCREF_CONTAINER_OF(link, struct check, among_checks)->guard->check = NULL;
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
                              ncref_location_shown(guard->target->location).text, block.length,
                              block.offset);
    }
    return NC_NOERR;
}
