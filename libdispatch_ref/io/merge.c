#include "io/merge.h"

#include "base/checked.h"

#include <stdlib.h>

/* A narrower gap costs less than a request's headers and handling, whatever the network. */
#define FREE_GAP_BYTES (4 * NCREF_KIB)
#define WIDEST_GAP_BYTES NCREF_MIB
/* Up to this many rounds of the connections, waiting is cheaper than fetching gaps. */
#define ROUNDS_WITHOUT_GAPS 2
/* The link may be slow or metered, so a time axis must not cost the whole file that it lies in. */
#define WIDEST_GAP_PER_WANTED_BYTE 7

#define LEAST_REQUEST_BYTES (512 * NCREF_KIB)
#define MOST_REQUEST_BYTES (8 * NCREF_MIB)
/* On a narrow link, smaller ones bring the first chunks sooner and cost nothing in rate. */
#define SMALLEST_REQUEST_BYTES (128 * NCREF_KIB)
#define CAPACITIES_IN_FLIGHT 16
#define MOST_BYTES_IN_FLIGHT (256 * NCREF_MIB)

/* What ncref_merge_fetch sends at once. */
#define BATCH_BYTES (32 * NCREF_MIB)
#define BATCH_REQUESTS 4096

static const struct ncref_merge_rules local_rules = {
    .request_bytes = 512 * NCREF_KIB,
    .free_gap_bytes = FREE_GAP_BYTES,
    .gap_bytes = 2 * FREE_GAP_BYTES,
    .request_gap_bytes = 128 * NCREF_KIB,
};

static bool get_plain(const void *items, size_t index, struct ncref_range *range)
{
    *range = ((const struct ncref_range *)items)[index];
    return true;
}

struct ncref_merge_list ncref_merge_list_of(const struct ncref_ranges *ranges)
{
    return (struct ncref_merge_list){ranges->items, ranges->count, get_plain};
}

size_t ncref_merge_next(const struct ncref_merge_list *list, size_t first,
                        const struct ncref_merge_rules *rules, struct ncref_range *request)
{
    (void)list->get(list->items, first, request);
    uint64_t gaps = 0;
    size_t index = first + 1;
    for (struct ncref_range next; index < list->count && list->get(list->items, index, &next);
         index++) {
        uint64_t end = ncref_range_end(*request);
        uint64_t gap = next.offset > end ? next.offset - end : 0;
        uint64_t wanted_bytes = request->length - gaps;
        uint64_t widest = ncref_min(rules->gap_bytes, WIDEST_GAP_PER_WANTED_BYTE * next.length);
        gaps += gap;
        if (wanted_bytes >= rules->request_bytes || next.length > rules->request_bytes ||
            gap > ncref_max(widest, rules->free_gap_bytes) || gaps > rules->request_gap_bytes)
            break;
        request->length = ncref_max(end, ncref_range_end(next)) - request->offset;
    }
    return index - first;
}

static size_t count_requests(const struct ncref_merge_list *list,
                             const struct ncref_merge_rules *rules)
{
    size_t requests = 0;
    struct ncref_range request;
    for (size_t i = 0; i < list->count; i += ncref_merge_next(list, i, rules, &request))
        requests++;
    return requests;
}

struct ncref_merge_rules ncref_merge_rules_for(const struct ncref_merge_list *list,
                                               const char *location, uint64_t gap_budget_bytes)
{
    if (location == NULL)
        return local_rules;
    uint64_t bytes = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct ncref_range range;
        (void)list->get(list->items, i, &range);
        bytes += range.length;
    }
    struct ncref_route route = ncref_io_route(location);
    size_t connections = route.connections;
    uint64_t in_flight = ncref_min(CAPACITIES_IN_FLIGHT * route.capacity, MOST_BYTES_IN_FLIGHT);
    uint64_t share = ncref_ceil_div(ncref_min(bytes, in_flight), connections);
    uint64_t least =
        ncref_min(LEAST_REQUEST_BYTES, ncref_max(route.capacity / 3, SMALLEST_REQUEST_BYTES));
    struct ncref_merge_rules rules = {
        .request_bytes = ncref_min(ncref_max(share, least), MOST_REQUEST_BYTES),
        .free_gap_bytes = FREE_GAP_BYTES,
        .gap_bytes = FREE_GAP_BYTES,
        .request_gap_bytes = ncref_max(gap_budget_bytes / connections, FREE_GAP_BYTES),
    };
    /* Requests that have to queue for connections each cost their share of the route's capacity. */
    if (count_requests(list, &rules) > ROUNDS_WITHOUT_GAPS * connections)
        rules.gap_bytes =
            ncref_max(ncref_min(route.capacity / connections, WIDEST_GAP_BYTES), FREE_GAP_BYTES);
    return rules;
}

static int cut_into_pieces(const struct ncref_ranges *ranges, uint64_t most_bytes,
                           struct ncref_ranges *pieces, struct ncref_error *err)
{
    for (size_t i = 0; i < ranges->count; i++) {
        struct ncref_range range = ranges->items[i];
        for (uint64_t at = 0; at < range.length; at += most_bytes)
            NCREF_TRY(ncref_ranges_add(pieces, range.offset + at,
                                       ncref_min(most_bytes, range.length - at), err));
    }
    return NC_NOERR;
}

/* Fetches the next batch of `pieces`, and advances `next` past those that it has visited. */
static int fetch_batch(const struct ncref_ranges *pieces, size_t *next,
                       const struct ncref_merge_rules *rules, const struct ncref_request *like,
                       ncref_bytes_visitor *visit, void *context, struct ncref_error *err)
{
    struct ncref_merge_list list = ncref_merge_list_of(pieces);
    size_t planned = *next;
    struct ncref_request *batch = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (uint64_t bytes = 0;
         planned < list.count && bytes < BATCH_BYTES && count < BATCH_REQUESTS;) {
        if (!NCREF_RESERVE(batch, capacity, count + 1)) {
            free(batch);
            return NCREF_FAIL_MEMORY(err);
        }
        struct ncref_range range;
        planned += ncref_merge_next(&list, planned, rules, &range);
        batch[count++] = (struct ncref_request){.location = like->location,
                                                .offset = range.offset,
                                                .length = range.length,
                                                .pin = like->pin};
        bytes += range.length;
    }
    int status = ncref_io_run(like->settings, batch, count, err);
    for (struct ncref_request *reply = batch; reply < batch + count; reply++) {
        while (status == NC_NOERR && *next < planned &&
               pieces->items[*next].offset < reply->offset + reply->length) {
            struct ncref_range piece = pieces->items[(*next)++];
            visit(context, reply->body.data + (piece.offset - reply->offset), piece.length);
        }
        ncref_block_reset(&reply->body);
    }
    free(batch);
    return status;
}

int ncref_merge_fetch(const struct ncref_ranges *ranges, const struct ncref_merge_rules *rules,
                      const struct ncref_request *like, ncref_bytes_visitor *visit, void *context,
                      struct ncref_error *err)
{
    struct ncref_ranges pieces = {0};
    int status = cut_into_pieces(ranges, rules->request_bytes, &pieces, err);
    for (size_t next = 0; status == NC_NOERR && next < pieces.count;)
        status = fetch_batch(&pieces, &next, rules, like, visit, context, err);
    ncref_ranges_reset(&pieces);
    return status;
}
