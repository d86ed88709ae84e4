#include "read/validate/guard.h"

#include "base/crc32c.h"
#include "io/location.h"
#include "model/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define REQUESTS_AT_ONCE 128
/* Reads of a local file are cheap enough to check more than a sample, once its time has changed. */
#define MOST_LOCAL_READS 1024

/* How far a pass has come: through the digests before this one, and up to `offset` in it. */
struct place {
    size_t digest;
    uint64_t offset;
};

struct ncref_guard {
    const char *location;
    struct ncref_pin *pin;
    bool is_local;
    struct ncref_fingerprint fingerprint; /* fixed */
    bool is_same_version;                 /* by its size, and its ETag or time */
    bool has_passed;

    /* A pass over some of the fingerprint's digests takes a check for each round of requests. */
    struct ncref_check check;
    struct ncref_link waiters;
    uint64_t chosen;     /* a bit for each digest */
    struct place next;   /* what the round under way starts with */
    uint32_t *checksums; /* for each digest */
};

static void end_round(struct ncref_check *check);

int ncref_guard_new(struct ncref_validator *validator, const char *line, const char *location,
                    struct ncref_pin *pin, struct ncref_guard **guard, struct ncref_error *err)
{
    *guard = malloc(sizeof **guard);
    if (*guard == NULL)
        return NCREF_FAIL_MEMORY(err);
    **guard = (struct ncref_guard){.check = {.validator = validator, .done = end_round},
                                   .location = location,
                                   .pin = pin,
                                   .is_local = ncref_location_is_local(location)};
    int status = ncref_fingerprint_parse(line, &(*guard)->fingerprint, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", ncref_location_shown(location).text);
    else if (!((*guard)->checksums = calloc((*guard)->fingerprint.digest_count, sizeof(uint32_t))))
        status = NCREF_FAIL_MEMORY(err);
    return status;
}

void ncref_guard_free(struct ncref_guard *guard)
{
    if (guard == NULL)
        return;
    ncref_fingerprint_reset(&guard->fingerprint);
    free(guard->checksums);
    free(guard);
}

/* Steps over the next request of the pass. Empty after the last. */
static struct ncref_range next_request(const struct ncref_guard *guard, struct place *place)
{
    const struct ncref_fingerprint *fingerprint = &guard->fingerprint;
    for (; place->digest < fingerprint->digest_count; place->digest++, place->offset = 0) {
        struct ncref_range range =
            ncref_ranges_next_request(&fingerprint->digests[place->digest].ranges, place->offset);
        place->offset = ncref_range_end(range);
        if ((guard->chosen >> place->digest & 1) && range.length > 0)
            return range;
    }
    return (struct ncref_range){0};
}

/* A failure is not kept, so the next read tries again. */
static void end_pass(struct ncref_guard *guard, const struct ncref_error *failure)
{
    ncref_key_batch_reset(&guard->check.batch);
    guard->has_passed |= failure == NULL;
    ncref_waiters_resume(&guard->waiters, failure);
}

static int list_round(struct ncref_guard *guard, struct ncref_error *err)
{
    struct place place = guard->next;
    ncref_key_batch_reset(&guard->check.batch);
    for (size_t i = 0; i < REQUESTS_AT_ONCE; i++) {
        struct ncref_range range = next_request(guard, &place);
        if (range.length == 0)
            break;
        struct ncref_request request = {
            .offset = range.offset, .length = range.length, .pin = guard->pin};
        NCREF_TRY(
            ncref_key_batch_add_location(&guard->check.batch, guard->location, &request, err));
    }
    return NC_NOERR;
}

static void start_round(struct ncref_guard *guard)
{
    struct ncref_error err;
    int status = guard->check.validator->background->is_closing
                     ? ncref_error_copy(&err, &ncref_cancelled)
                     : list_round(guard, &err);
    if (status == NC_NOERR && guard->check.batch.count > 0) {
        ncref_check_start(&guard->check, NCREF_DEMAND);
        return;
    }
    if (status == NC_NOERR)
        status = ncref_fingerprint_compare(&guard->fingerprint, guard->chosen, guard->checksums,
                                           guard->location, &err);
    end_pass(guard, status != NC_NOERR ? &err : NULL);
}

static void end_round(struct ncref_check *check)
{
    struct ncref_guard *guard = NCREF_CONTAINER_OF(check, struct ncref_guard, check);
    for (size_t i = 0; i < check->batch.count; i++) {
        const struct ncref_request *reply = &check->batch.requests[i];
        if (reply->outcome != NCREF_GOT_BYTES) {
            struct ncref_error err =
                reply->outcome == NCREF_GOT_ERROR ? reply->error : ncref_cancelled;
            ncref_error_prefix(&err,
                               "cannot tell whether the file has changed since it was scanned");
            end_pass(guard, &err);
            return;
        }
        struct ncref_range range = next_request(guard, &guard->next);
        uint32_t *checksum = &guard->checksums[guard->next.digest];
        *checksum = ncref_ranges_checksum(&guard->fingerprint.digests[guard->next.digest].ranges,
                                          *checksum, range, reply->body.data);
    }
    start_round(guard);
}

void ncref_guard_check(struct ncref_guard *guard, size_t budget, struct ncref_waiter *waiter)
{
    if (guard->has_passed) {
        if (waiter)
            waiter->resume(waiter, NULL);
        return;
    }
    bool is_under_way = ncref_link_is_listed(&guard->check.among_checks);
    if (!is_under_way) {
        ncref_list_init(&guard->waiters);
        guard->chosen =
            ncref_fingerprint_choose(&guard->fingerprint, budget, !guard->is_same_version);
        guard->next = (struct place){0};
        memset(guard->checksums, 0, guard->fingerprint.digest_count * sizeof(uint32_t));
    }
    if (waiter)
        ncref_list_append(&guard->waiters, &waiter->link);
    if (!is_under_way)
        start_round(guard);
}

/* A set's targets were mostly copied together or not at all. Before any has shown which, a file
 * that was scanned on disk (no server tells fractions of a second) is now elsewhere. */
static bool is_likely_another_version(const struct ncref_guard *guard)
{
    if (guard->check.validator->last_version != NCREF_VERSION_UNSEEN)
        return guard->check.validator->last_version == NCREF_VERSION_OTHER;
    return guard->fingerprint.identity.modified_ns % NCREF_SECOND_NS != 0;
}

void ncref_guard_expect(struct ncref_guard *guard)
{
    if (guard != NULL && !guard->is_local && is_likely_another_version(guard))
        ncref_guard_check(guard, NCREF_CHECK_REQUESTS, NULL);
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
        guard->check.validator->last_version =
            is_same ? NCREF_VERSION_SCANNED : NCREF_VERSION_OTHER;
    /* Programs can set a local file's time, and some that overwrite files do. */
    guard->has_passed |= is_same && !guard->is_local;
    ncref_guard_check(guard, guard->is_local && !is_same ? MOST_LOCAL_READS : NCREF_CHECK_REQUESTS,
                      waiter);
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
