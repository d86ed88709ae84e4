#include "read/merge.h"

#include "read/cache.h"

#include <stdlib.h>

/* A narrower gap costs less than a request's headers and handling, whatever the network. */
#define FREE_GAP_BYTES (4 * NCREF_KIB)
#define WIDEST_GAP_BYTES NCREF_MIB
/* Up to this many rounds of the connections, waiting is cheaper than fetching gaps. */
#define PATIENT_ROUNDS 2
/* The link may be slow or metered, so a time axis must not cost the whole file that it lies in. */
#define WIDEST_GAP_PER_WANTED_BYTE 7

#define LEAST_REQUEST_BYTES (512 * NCREF_KIB)
#define MOST_REQUEST_BYTES (8 * NCREF_MIB)
/* On a narrow link, smaller ones bring the first chunks sooner and cost nothing in rate. */
#define SMALLEST_REQUEST_BYTES (128 * NCREF_KIB)
#define CAPACITIES_IN_FLIGHT 16
#define MOST_BYTES_IN_FLIGHT (256 * NCREF_MIB)

static const struct ncref_merge_rules local_rules = {
    .request_bytes = 512 * NCREF_KIB,
    .gap_bytes = 2 * FREE_GAP_BYTES,
    .request_gap_bytes = 128 * NCREF_KIB,
};

static int compare_wants(const void *left, const void *right)
{
    const struct ncref_want *a = left;
    const struct ncref_want *b = right;
    if (a->target->number != b->target->number)
        return a->target->number < b->target->number ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void sort_wants(struct ncref_want *wants, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && compare_wants(&wants[sorted - 1], &wants[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(wants, count, sizeof *wants, compare_wants);
}

static bool may_share_request(const struct ncref_want *a, const struct ncref_want *b)
{
    return a->target == b->target && a->span == NCREF_SPAN_RANGE && b->span == NCREF_SPAN_RANGE &&
           a->may_be_absent == b->may_be_absent && a->object_bytes == b->object_bytes;
}

static size_t count_requests(const struct ncref_want *wants, size_t count,
                             const struct ncref_merge_rules *rules)
{
    size_t requests = 0;
    for (size_t i = 0; i < count; i += ncref_merge_take(wants + i, count - i, rules))
        requests++;
    return requests;
}

struct ncref_merge_rules ncref_merge_prepare(struct ncref_want *wants, size_t count)
{
    sort_wants(wants, count);
    uint64_t bytes = 0;
    const struct ncref_target *remote = NULL;
    for (size_t i = 0; i < count; i++) {
        bytes += wants[i].length;
        remote = wants[i].target->is_local ? remote : wants[i].target;
    }
    if (!remote)
        return local_rules;

    struct ncref_route route = ncref_io_route(remote->location);
    size_t connections = route.connections;
    uint64_t in_flight = ncref_min(CAPACITIES_IN_FLIGHT * route.capacity, MOST_BYTES_IN_FLIGHT);
    uint64_t share = ncref_ceil_div(ncref_min(bytes, in_flight), connections);
    uint64_t least =
        ncref_min(LEAST_REQUEST_BYTES, ncref_max(route.capacity / 3, SMALLEST_REQUEST_BYTES));
    struct ncref_merge_rules rules = {
        .request_bytes = ncref_min(ncref_max(share, least), MOST_REQUEST_BYTES),
        .gap_bytes = FREE_GAP_BYTES,
        .request_gap_bytes =
            ncref_budget_gap_bytes(wants->entry->cache->reader->budget) / connections,
    };
    /* Requests that have to queue for connections each cost their share of the route's capacity. */
    if (count_requests(wants, count, &rules) > PATIENT_ROUNDS * connections)
        rules.gap_bytes = ncref_min(route.capacity / connections, WIDEST_GAP_BYTES);
    return rules;
}

size_t ncref_merge_take(const struct ncref_want *wants, size_t count,
                        const struct ncref_merge_rules *rules)
{
    uint64_t end = wants->offset + wants->length;
    uint64_t gaps = 0;
    size_t taken = 1;
    for (; taken < count && may_share_request(wants, &wants[taken]); taken++) {
        const struct ncref_want *next = &wants[taken];
        uint64_t gap = next->offset > end ? next->offset - end : 0;
        uint64_t wanted_bytes = end - wants->offset - gaps;
        uint64_t widest = ncref_min(rules->gap_bytes, WIDEST_GAP_PER_WANTED_BYTE * next->length);
        gaps += gap;
        if (wanted_bytes >= rules->request_bytes || next->length > rules->request_bytes ||
            gap > ncref_max(widest, FREE_GAP_BYTES) || gaps > rules->request_gap_bytes)
            break;
        end = ncref_max(end, next->offset + next->length);
    }
    return taken;
}
