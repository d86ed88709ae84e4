#include "model/digest.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "io/location.h"
#include "io/merge.h"

#define REQUEST_BYTES (256 * NCREF_KIB)
/* Every open pays for a sample, so its requests are smaller. */
#define SAMPLED_BYTES (64 * NCREF_KIB)
/* One more read of a local file takes about as long as copying this much. */
#define LOCAL_GAP_BYTES (64 * NCREF_KIB)

/* A scan fits a sample to a number of requests, so these rules must be the same on every link. */
static const struct ncref_merge_rules rules = {.request_bytes = REQUEST_BYTES,
                                               .free_gap_bytes = 16 * NCREF_KIB - 1,
                                               .request_gap_bytes = REQUEST_BYTES};

static struct ncref_range overlap(struct ncref_range a, struct ncref_range b)
{
    uint64_t start = ncref_max(a.offset, b.offset);
    return (struct ncref_range){start, ncref_min(ncref_range_end(a), ncref_range_end(b)) - start};
}

/* Some ranges, cut to the window that one request could span. */
struct clipped {
    const struct ncref_range *ranges;
    struct ncref_range window;
};

static bool get_clipped(const void *items, size_t index, struct ncref_range *range)
{
    const struct clipped *clipped = items;
    *range = overlap(clipped->ranges[index], clipped->window);
    return range->offset < ncref_range_end(clipped->window);
}

struct ncref_range ncref_ranges_next_request(const struct ncref_ranges *ranges, uint64_t position)
{
    struct ncref_range request = {position, 0};
    size_t first = ncref_ranges_seek(ranges, position);
    if (first == ranges->count)
        return request;
    struct clipped clipped = {ranges->items,
                              {ncref_max(position, ranges->items[first].offset), REQUEST_BYTES}};
    struct ncref_merge_list list = {&clipped, ranges->count, get_clipped};
    (void)ncref_merge_next(&list, first, &rules, &request);
    return request;
}

size_t ncref_ranges_count_requests(const struct ncref_ranges *ranges)
{
    /* A line from elsewhere may claim exabytes, which nobody would fetch. */
    enum { MOST_COUNTED = 1 << 24 };
    size_t count = 0;
    for (struct ncref_range request = ncref_ranges_next_request(ranges, 0);
         request.length > 0 && count < MOST_COUNTED; count++)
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

/* A pass over all that some digests cover, in the order of the file. */
struct pass {
    const struct ncref_range_digest *digests;
    size_t count;
    uint64_t chosen;
    uint32_t *checksums;
    struct ncref_ranges wanted; /* what has to be fetched */
    size_t next;                /* of those, the one that the next bytes belong to, */
    uint64_t done;              /* and how much of it has come */
};

static void add_to_digests(struct pass *pass, struct ncref_range range, const uint8_t *bytes)
{
    for (size_t i = 0; i < pass->count; i++)
        if (pass->chosen >> i & 1)
            pass->checksums[i] =
                ncref_ranges_checksum(&pass->digests[i].ranges, pass->checksums[i], range, bytes);
}

/* The bytes of one call lie within one range. */
static void take_fetched(void *context, const uint8_t *bytes, size_t size)
{
    struct pass *pass = context;
    struct ncref_range range = pass->wanted.items[pass->next];
    add_to_digests(pass, (struct ncref_range){range.offset + pass->done, size}, bytes);
    pass->done = (pass->done + size) % range.length;
    pass->next += pass->done == 0;
}

/* Many files are checked at once, so a request costs its connection's share of the link. */
static struct ncref_merge_rules rules_for_link(const char *location)
{
    uint64_t gap_bytes = LOCAL_GAP_BYTES;
    if (!ncref_location_is_local(location)) {
        struct ncref_route route = ncref_io_route(location);
        gap_bytes = ncref_min(route.capacity / route.connections, REQUEST_BYTES);
    }
    struct ncref_merge_rules suited = rules;
    suited.free_gap_bytes = ncref_max(rules.free_gap_bytes, gap_bytes);
    return suited;
}

int ncref_digests_fetch(const struct ncref_range_digest *digests, size_t count, uint64_t chosen,
                        const struct ncref_request *first, uint32_t *checksums,
                        struct ncref_error *err)
{
    struct pass pass = {
        .digests = digests, .count = count, .chosen = chosen, .checksums = checksums};
    uint64_t held = first->span == NCREF_SPAN_START && !first->is_coded ? first->body.size : 0;
    struct ncref_range rest = {held, UINT64_MAX - held};
    int status = NC_NOERR;
    for (size_t i = 0; i < count; i++) {
        checksums[i] = 0;
        if (status == NC_NOERR && chosen >> i & 1)
            status = add_within(&digests[i].ranges, rest, &pass.wanted, err);
    }
    ncref_ranges_merge(&pass.wanted, 0);
    add_to_digests(&pass, (struct ncref_range){0, held}, first->body.data);
    struct ncref_merge_rules suited = rules_for_link(first->location);
    if (status == NC_NOERR)
        status = ncref_merge_fetch(&pass.wanted, &suited, first, take_fetched, &pass, err);
    ncref_ranges_reset(&pass.wanted);
    return status;
}
