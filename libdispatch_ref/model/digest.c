#include "model/digest.h"

#include "base/checked.h"
#include "io/merge.h"
#include "plugins/checksum.h"

#define REQUEST_BYTES (256 * NCREF_KIB)
/* Every open pays for a sample, so its requests are smaller. */
#define SAMPLED_BYTES (64 * NCREF_KIB)

/* A scan fits a sample to a number of requests, so these rules must be the same on every link. */
static const struct ncref_merge_rules rules = {.request_bytes = REQUEST_BYTES,
                                               .free_gap_bytes = 16 * NCREF_KIB - 1,
                                               .request_gap_bytes = REQUEST_BYTES};

static struct ncref_range overlap(struct ncref_range a, struct ncref_range b)
{
    uint64_t start = ncref_max(a.offset, b.offset);
    return (struct ncref_range){start, ncref_min(ncref_range_end(a), ncref_range_end(b)) - start};
}

/* The parts of some ranges that one request could reach. */
struct reach {
    const struct ncref_range *ranges;
    struct ncref_range window;
};

static bool get_within_reach(const void *items, size_t index, struct ncref_range *range)
{
    const struct reach *reach = items;
    *range = overlap(reach->ranges[index], reach->window);
    return range->offset < ncref_range_end(reach->window);
}

struct ncref_range ncref_ranges_next_request(const struct ncref_ranges *ranges, uint64_t position)
{
    struct ncref_range request = {position, 0};
    size_t first = ncref_ranges_seek(ranges, position);
    if (first == ranges->count)
        return request;
    struct reach reach = {ranges->items,
                          {ncref_max(position, ranges->items[first].offset), REQUEST_BYTES}};
    struct ncref_merge_list list = {&reach, ranges->count, get_within_reach};
    (void)ncref_merge_next(&list, first, &rules, &request);
    return request;
}

size_t ncref_ranges_count_requests(const struct ncref_ranges *ranges)
{
    /* A line from elsewhere may claim exabytes, which nobody would fetch. */
    enum { COUNTLESS = 1 << 24 };
    size_t count = 0;
    for (struct ncref_range request = ncref_ranges_next_request(ranges, 0);
         request.length > 0 && count < COUNTLESS; count++)
        request = ncref_ranges_next_request(ranges, ncref_range_end(request));
    return count;
}

static int add_within(const struct ncref_ranges *ranges, struct ncref_range window,
                      struct ncref_ranges *sample, struct ncref_error *err)
{
    for (size_t i = ncref_ranges_seek(ranges, window.offset);
         i < ranges->count && ranges->items[i].offset < ncref_range_end(window); i++) {
        struct ncref_range part = overlap(ranges->items[i], window);
        NCREF_TRY(ncref_ranges_add(sample, part.offset, part.length, err));
    }
    return NC_NOERR;
}

int ncref_ranges_sample(const struct ncref_ranges *ranges, size_t requests,
                        struct ncref_ranges *sample, struct ncref_error *err)
{
    size_t count = ncref_ranges_count_requests(ranges);
    requests = ncref_min(requests, count);
    struct ncref_range request = {0};
    for (size_t number = 0, taken = 0; taken < requests; number++) {
        request = ncref_ranges_next_request(ranges, ncref_range_end(request));
        if (number != (requests > 1 ? taken * (count - 1) / (requests - 1) : count - 1))
            continue;
        struct ncref_range window = {request.offset, ncref_min(request.length, SAMPLED_BYTES)};
        if (number > 0 && number == count - 1)
            window.offset = ncref_range_end(request) - window.length;
        NCREF_TRY(add_within(ranges, window, sample, err));
        taken++;
    }
    return NC_NOERR;
}

uint32_t ncref_ranges_checksum(const struct ncref_ranges *ranges, uint32_t checksum,
                               struct ncref_range request, const uint8_t *bytes)
{
    for (size_t i = ncref_ranges_seek(ranges, request.offset);
         i < ranges->count && ranges->items[i].offset < ncref_range_end(request); i++) {
        struct ncref_range part = overlap(ranges->items[i], request);
        checksum = ncref_crc32c(checksum, bytes + (part.offset - request.offset), part.length);
    }
    return checksum;
}

static void add_to_checksum(void *context, const uint8_t *bytes, size_t size)
{
    uint32_t *checksum = context;
    *checksum = ncref_crc32c(*checksum, bytes, size);
}

int ncref_ranges_fetch_checksum(const struct ncref_ranges *ranges, const struct ncref_request *like,
                                uint32_t *checksum, struct ncref_error *err)
{
    *checksum = 0;
    return ncref_merge_fetch(ranges, &rules, like, add_to_checksum, checksum, err);
}
