#include "refs/digest.h"

#include "base/checked.h"
#include "plugins/checksum.h"
#include "refs/batch.h"

#define REQUEST_BYTES (256 * NCREF_KIB)
#define GAP_BYTES (16 * NCREF_KIB)
#define ROUND_BYTES (8 * NCREF_MIB)
#define ROUND_REQUESTS 512
/* Every open pays for a sample, so its requests are smaller. */
#define SAMPLED_BYTES (64 * NCREF_KIB)

struct ncref_range ncref_ranges_next_request(const struct ncref_ranges *ranges, uint64_t position)
{
    size_t i = ncref_ranges_seek(ranges, position);
    if (i == ranges->count)
        return (struct ncref_range){position, 0};
    uint64_t start = ncref_max(position, ranges->items[i].offset);
    uint64_t limit = start + REQUEST_BYTES;
    uint64_t end = start;
    for (; i < ranges->count && ranges->items[i].offset < ncref_min(end + GAP_BYTES, limit); i++)
        end = ncref_min(ncref_range_end(ranges->items[i]), limit);
    return (struct ncref_range){start, end - start};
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

static struct ncref_range overlap(struct ncref_range a, struct ncref_range b)
{
    uint64_t start = ncref_max(a.offset, b.offset);
    return (struct ncref_range){start, ncref_min(ncref_range_end(a), ncref_range_end(b)) - start};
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

/* Moves *position past what it asks for. */
static int plan_round(const struct ncref_ranges *ranges, const struct ncref_request *like,
                      uint64_t *position, struct ncref_key_batch *round, struct ncref_error *err)
{
    for (uint64_t bytes = 0; bytes < ROUND_BYTES && round->count < ROUND_REQUESTS;) {
        struct ncref_range range = ncref_ranges_next_request(ranges, *position);
        if (range.length == 0)
            break;
        struct ncref_request request = {
            .offset = range.offset, .length = range.length, .pin = like->pin};
        NCREF_TRY(ncref_key_batch_add_location(round, like->location, &request, err));
        bytes += range.length;
        *position = ncref_range_end(range);
    }
    return NC_NOERR;
}

int ncref_ranges_fetch_checksum(const struct ncref_ranges *ranges, const struct ncref_request *like,
                                uint32_t *checksum, struct ncref_error *err)
{
    int status = NC_NOERR;
    *checksum = 0;
    for (uint64_t position = 0;
         status == NC_NOERR && ncref_ranges_seek(ranges, position) < ranges->count;) {
        struct ncref_key_batch round = {0};
        status = plan_round(ranges, like, &position, &round, err);
        if (status == NC_NOERR)
            status = ncref_io_run(like->settings, round.requests, round.count, err);
        for (size_t i = 0; status == NC_NOERR && i < round.count; i++) {
            const struct ncref_request *reply = &round.requests[i];
            *checksum = ncref_ranges_checksum(ranges, *checksum,
                                              (struct ncref_range){reply->offset, reply->length},
                                              reply->body.data);
        }
        ncref_key_batch_reset(&round);
    }
    return status;
}
