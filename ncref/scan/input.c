#include "scan/input.h"

#include "base/checked.h"
#include "io/location.h"
#include "plugins/checksum.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES (4 * NCREF_KIB)
/* Wider gaps would make a time axis cost the whole file that it lies in. */
#define WIDEST_GAP_BYTES (2 * PAGE_BYTES)
#define REQUEST_BYTES NCREF_MIB
#define BATCH_BYTES (8 * NCREF_MIB)
#define CACHE_BYTES (32 * NCREF_MIB)

/* What a miss fetches. Each divides the origin's head, so that no window lies partly inside it. */
#define LOCAL_WINDOW_BYTES (32 * NCREF_KIB)
#define REMOTE_WINDOW_BYTES (256 * NCREF_KIB)

struct ncref_input ncref_input_from(struct ncref_origin *origin)
{
    return (struct ncref_input){.location = origin->location,
                                .identity = origin->identity,
                                .fetch = ncref_origin_fetch,
                                .source = origin};
}

static void empty_cache(struct ncref_input *input)
{
    ncref_map_reset(&input->pages, NULL);
    while (input->body_count > 0)
        ncref_block_reset(&input->bodies[--input->body_count]);
}

void ncref_input_reset(struct ncref_input *input)
{
    empty_cache(input);
    free(input->bodies);
    ncref_ranges_reset(&input->seen);
    *input = (struct ncref_input){0};
}

int ncref_input_require(const struct ncref_input *input, uint64_t offset, uint64_t length,
                        struct ncref_error *err)
{
    uint64_t size = input->identity.size;
    if (offset <= size && length <= size - offset)
        return NC_NOERR;
    return NCREF_FAIL(err, NC_ETRUNC,
                      "the file is truncated: it has %" PRIu64 " bytes, but should hold %" PRIu64
                      " at offset %" PRIu64,
                      size, length, offset);
}

static const uint8_t *find_page(const struct ncref_input *input, uint64_t page)
{
    const struct ncref_map_entry *entry =
        ncref_map_find(&input->pages, (const char *)&page, sizeof page);
    return entry != NULL ? entry->value : NULL;
}

static uint64_t window_bytes(const struct ncref_input *input)
{
    if (input->window_bytes > 0)
        return input->window_bytes;
    return ncref_location_is_local(input->location) ? LOCAL_WINDOW_BYTES : REMOTE_WINDOW_BYTES;
}

/* Adds a page to the last request if that is near and has room, else to a new one. */
static int plan_page(const struct ncref_input *input, uint64_t page, struct ncref_ranges *plan,
                     uint64_t *planned_bytes, struct ncref_error *err)
{
    uint64_t start = page * PAGE_BYTES;
    uint64_t end = ncref_min(start + PAGE_BYTES, input->identity.size);
    struct ncref_range *last = plan->count > 0 ? &plan->items[plan->count - 1] : NULL;
    if (last == NULL || start < last->offset || end - last->offset > REQUEST_BYTES ||
        start > ncref_range_end(*last) + WIDEST_GAP_BYTES) {
        *planned_bytes += end - start;
        return ncref_ranges_add(plan, start, end - start, err);
    }
    if (end > ncref_range_end(*last)) {
        *planned_bytes += end - ncref_range_end(*last);
        last->length = end - last->offset;
    }
    return NC_NOERR;
}

static int plan_requests(const struct ncref_input *input, const struct ncref_range *ranges,
                         size_t count, struct ncref_ranges *plan, struct ncref_error *err)
{
    uint64_t planned_bytes = 0;
    for (size_t i = 0; i < count && planned_bytes < BATCH_BYTES; i++) {
        NCREF_TRY(ncref_input_require(input, ranges[i].offset, ranges[i].length, err));
        uint64_t end = ncref_ceil_div(ncref_range_end(ranges[i]), PAGE_BYTES);
        for (uint64_t page = ranges[i].offset / PAGE_BYTES;
             page < end && planned_bytes < BATCH_BYTES; page++)
            if (find_page(input, page) == NULL)
                NCREF_TRY(plan_page(input, page, plan, &planned_bytes, err));
    }
    return NC_NOERR;
}

/* The longest stretch before `offset`, in doublings, of which most is cached. */
static uint64_t covered_before(const struct ncref_input *input, uint64_t offset)
{
    uint64_t covered = 0;
    uint64_t cached = 0;
    uint64_t stretch = 2 * REQUEST_BYTES;
    for (uint64_t back = PAGE_BYTES; back <= ncref_min(offset, BATCH_BYTES); back += PAGE_BYTES) {
        cached += find_page(input, (offset - back) / PAGE_BYTES) != NULL ? PAGE_BYTES : 0;
        if (back == stretch) {
            covered = 2 * cached > stretch ? stretch : covered;
            stretch *= 2;
        }
    }
    return covered;
}

/* A scan that takes most of the bytes on its way through a file, as short records or tiny chunks
 * make it, would wait a round trip for each window. It gets as many again instead. */
static int widen_plan(const struct ncref_input *input, struct ncref_ranges *plan,
                      struct ncref_error *err)
{
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t i = 0; i < plan->count; i++) {
        start = ncref_min(start, plan->items[i].offset);
        end = ncref_max(end, ncref_range_end(plan->items[i]));
    }
    struct ncref_range ahead = {
        start, ncref_min(covered_before(input, start), input->identity.size - start)};
    if (ncref_range_end(ahead) < end)
        return NC_NOERR;
    plan->count = 0;
    return plan_requests(input, &ahead, 1, plan, err);
}

static int fetch_into_cache(struct ncref_input *input, const struct ncref_ranges *plan,
                            struct ncref_error *err)
{
    if (!NCREF_RESERVE(input->bodies, input->body_capacity, input->body_count + plan->count))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_block *bodies = input->bodies + input->body_count;
    memset(bodies, 0, plan->count * sizeof *bodies);
    input->body_count += plan->count;
    NCREF_TRY(input->fetch(input->source, plan, bodies, err));
    for (size_t i = 0; i < plan->count; i++) {
        for (uint64_t at = 0; at < plan->items[i].length; at += PAGE_BYTES) {
            uint64_t page = (plan->items[i].offset + at) / PAGE_BYTES;
            struct ncref_map_entry *entry =
                ncref_map_add(&input->pages, (const char *)&page, sizeof page);
            if (entry == NULL)
                return NCREF_FAIL_MEMORY(err);
            entry->value = bodies[i].data + at;
        }
    }
    return NC_NOERR;
}

int ncref_input_prefetch(struct ncref_input *input, const struct ncref_range *ranges, size_t count,
                         struct ncref_error *err)
{
    if (input->pages.count > (CACHE_BYTES - BATCH_BYTES) / PAGE_BYTES)
        empty_cache(input);
    struct ncref_ranges plan = {0};
    int status = plan_requests(input, ranges, count, &plan, err);
    if (status == NC_NOERR && plan.count > 0 && window_bytes(input) == REMOTE_WINDOW_BYTES)
        status = widen_plan(input, &plan, err);
    if (status == NC_NOERR && plan.count > 0)
        status = fetch_into_cache(input, &plan, err);
    ncref_ranges_reset(&plan);
    return status;
}

/* Takes the start of `range` that lies in one page, if that is cached, and returns its size. */
static size_t take_cached(const struct ncref_input *input, struct ncref_range *range,
                          const uint8_t **bytes)
{
    const uint8_t *page = find_page(input, range->offset / PAGE_BYTES);
    if (page == NULL)
        return 0;
    size_t within = range->offset % PAGE_BYTES;
    size_t size = ncref_min(range->length, PAGE_BYTES - within);
    *bytes = page + within;
    range->offset += size;
    range->length -= size;
    return size;
}

bool ncref_input_is_at_hand(const struct ncref_input *input, struct ncref_range range)
{
    if (ncref_location_is_local(input->location) ||
        ncref_range_end(range) <= NCREF_REMOTE_HEAD_BYTES)
        return true;
    const uint8_t *bytes = NULL;
    while (range.length > 0 && take_cached(input, &range, &bytes) > 0)
        continue;
    return range.length == 0;
}

static int fetch_window(struct ncref_input *input, struct ncref_range range,
                        struct ncref_error *err)
{
    uint64_t window = window_bytes(input);
    uint64_t start = range.offset / window * window;
    uint64_t end = ncref_ceil_div(ncref_range_end(range), window) * window;
    struct ncref_range wanted = {start, ncref_min(end, input->identity.size) - start};
    return ncref_input_prefetch(input, &wanted, 1, err);
}

int ncref_input_read(struct ncref_input *input, uint64_t offset, size_t length, void *bytes,
                     struct ncref_error *err)
{
    NCREF_TRY(ncref_input_require(input, offset, length, err));
    uint8_t *to = bytes;
    for (struct ncref_range rest = {offset, length}; rest.length > 0;) {
        const uint8_t *from = NULL;
        size_t size = take_cached(input, &rest, &from);
        if (size == 0)
            NCREF_TRY(fetch_window(input, rest, err));
        else
            to = mempcpy(to, from, size);
    }
    return ncref_ranges_extend(&input->seen, offset, length, err);
}

int ncref_input_checksum(struct ncref_input *input, const struct ncref_ranges *ranges, bool of_each,
                         uint32_t *checksums, struct ncref_error *err)
{
    uint32_t checksum = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct ncref_range rest = ranges->items[i];
        NCREF_TRY(ncref_input_require(input, rest.offset, rest.length, err));
        while (rest.length > 0) {
            const uint8_t *bytes = NULL;
            size_t size = take_cached(input, &rest, &bytes);
            if (size > 0)
                checksum = ncref_crc32c(checksum, bytes, size);
            else if (rest.offset > ranges->items[i].offset + REQUEST_BYTES)
                NCREF_TRY(ncref_input_prefetch(input, &rest, 1, err));
            else
                NCREF_TRY(ncref_input_prefetch(input, &ranges->items[i], ranges->count - i, err));
        }
        if (of_each) {
            checksums[i] = checksum;
            checksum = 0;
        }
    }
    if (!of_each)
        *checksums = checksum;
    return NC_NOERR;
}
