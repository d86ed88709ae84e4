#include "scan/origin.h"

#include "base/checked.h"
#include "io/location.h"

#include <stdlib.h>
#include <string.h>

#define LOCAL_HEAD_BYTES (32 * NCREF_KIB)

int ncref_origin_open_with_head(struct ncref_origin *origin, const char *location,
                                uint64_t head_bytes, struct ncref_error *err)
{
    origin->location = location;
    struct ncref_request request = {
        .location = location,
        .span = NCREF_SPAN_START,
        .length = head_bytes,
        .pin = &origin->pin,
    };
    int status = ncref_io_run(ncref_settings_current(), &request, 1, err);
    origin->head = request.body;
    origin->identity = request.identity;
    if (status == NC_NOERR && origin->identity.size == NCREF_SIZE_UNKNOWN)
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: the server does not tell its size",
                          ncref_location_shown(location).text);
    return status;
}

int ncref_origin_open(struct ncref_origin *origin, const char *location, struct ncref_error *err)
{
    bool is_local = ncref_location_is_local(location);
    return ncref_origin_open_with_head(origin, location,
                                       is_local ? LOCAL_HEAD_BYTES : NCREF_REMOTE_HEAD_BYTES, err);
}

int ncref_origin_probe(struct ncref_origin *origin, const char *location, struct ncref_error *err)
{
    return ncref_origin_open_with_head(origin, location, 1, err);
}

void ncref_origin_reset(struct ncref_origin *origin)
{
    ncref_block_reset(&origin->head);
}

int ncref_origin_check(struct ncref_origin *origin, const struct ncref_fingerprint *fingerprint,
                       struct ncref_error *err)
{
    struct ncref_request first = {.location = origin->location,
                                  .pin = &origin->pin,
                                  .settings = ncref_settings_current(),
                                  .identity = origin->identity};
    return ncref_fingerprint_check(fingerprint, SIZE_MAX, true, &first, err);
}

static bool is_in_head(const struct ncref_origin *origin, struct ncref_range range)
{
    return ncref_range_end(range) <= origin->head.size;
}

bool ncref_origin_must_travel(const struct ncref_origin *origin, const struct ncref_ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (!is_in_head(origin, ranges->items[i]))
            return !ncref_location_is_local(origin->location);
    return false;
}

static int copy_from_head(const struct ncref_origin *origin, struct ncref_range range,
                          struct ncref_block *body, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(body, range.length, err));
    memcpy(body->data, origin->head.data + range.offset, range.length);
    return NC_NOERR;
}

int ncref_origin_fetch(void *source, const struct ncref_ranges *ranges, struct ncref_block *bodies,
                       struct ncref_error *err)
{
    struct ncref_origin *origin = source;
    struct ncref_request *requests = calloc(ranges->count + 1, sizeof *requests);
    if (requests == NULL)
        return NCREF_FAIL_MEMORY(err);
    size_t count = 0;
    for (size_t i = 0; i < ranges->count; i++)
        if (!is_in_head(origin, ranges->items[i]))
            requests[count++] = (struct ncref_request){.location = origin->location,
                                                       .offset = ranges->items[i].offset,
                                                       .length = ranges->items[i].length,
                                                       .pin = &origin->pin};
    int status =
        count > 0 ? ncref_io_run(ncref_settings_current(), requests, count, err) : NC_NOERR;
    count = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (!is_in_head(origin, ranges->items[i]))
            bodies[i] = requests[count++].body;
        else if (status == NC_NOERR)
            status = copy_from_head(origin, ranges->items[i], &bodies[i], err);
    }
    free(requests);
    return status;
}
