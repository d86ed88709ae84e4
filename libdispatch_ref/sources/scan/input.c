#include "sources/scan/input.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "io/location.h"
#include "io/merge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES (4 * NCREF_KIB)
#define REMOTE_WINDOW_BYTES (256 * NCREF_KIB)
#define PREFETCH_BYTES (8 * NCREF_MIB)
#define KEPT_BYTES (24 * NCREF_MIB)
/* A scan wants so few bytes of each record that the rule for reads would bridge no gap at all. */
#define FREE_GAP_BYTES (16 * NCREF_KIB)
#define REQUEST_BYTES NCREF_MIB

struct ncref_input_part {
    struct ncref_range range;
    const uint8_t *bytes;
};

uint64_t ncref_input_head_bytes(const char *location)
{
    /* One read of a small local file costs less than one for each sample in its fingerprint. */
    struct ncref_identity file;
    bool is_large_local = ncref_location_is_local(location) &&
                          ncref_local_identify(location, &file) &&
                          file.size > NCREF_REMOTE_HEAD_BYTES;
    return is_large_local ? NCREF_LOCAL_HEAD_BYTES : NCREF_REMOTE_HEAD_BYTES;
}

int ncref_input_start(struct ncref_input *input, struct ncref_request *head,
                      const struct ncref_settings *settings, struct ncref_error *err)
{
    *input = (struct ncref_input){.location = head->location,
                                  .settings = settings,
                                  .identity = head->identity,
                                  .pin = {true, head->identity},
                                  .head = head->body};
    head->body = (struct ncref_block){0};
    if (input->identity.size == NCREF_SIZE_UNKNOWN)
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: the server does not tell its size",
                          ncref_location_shown(input->location).text);
    return NC_NOERR;
}

int ncref_input_open(struct ncref_input *input, const char *location,
                     const struct ncref_settings *settings, uint64_t head_bytes,
                     struct ncref_error *err)
{
    struct ncref_request head = {.location = location,
                                 .span = NCREF_SPAN_START,
                                 .length = head_bytes > 0 ? head_bytes
                                                          : ncref_input_head_bytes(location)};
    NCREF_TRY(ncref_io_run(settings, &head, 1, err));
    return ncref_input_start(input, &head, settings, err);
}

static void forget_parts(struct ncref_input *input)
{
    while (input->block_count > 0)
        ncref_block_reset(&input->blocks[--input->block_count]);
    input->part_count = 0;
    input->kept_bytes = 0;
}

void ncref_input_trim(struct ncref_input *input)
{
    if (input->kept_bytes > KEPT_BYTES)
        forget_parts(input);
}

void ncref_input_reset(struct ncref_input *input)
{
    forget_parts(input);
    free(input->parts);
    free(input->blocks);
    ncref_block_reset(&input->head);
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
                      "the file is cut short: it has %" PRIu64
                      " bytes, but should have at least %" PRIu64
                      "; it may still be being written or copied",
                      size, offset + ncref_min(length, UINT64_MAX - offset));
}

/* The kept part that holds `offset`, or else the next one. */
static struct ncref_input_part find_part(const struct ncref_input *input, uint64_t offset)
{
    if (offset < input->head.size)
        return (struct ncref_input_part){{0, input->head.size}, input->head.data};
    size_t low = 0;
    for (size_t high = input->part_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ncref_range_end(input->parts[middle].range) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < input->part_count ? input->parts[low]
                                   : (struct ncref_input_part){.range.offset = UINT64_MAX};
}

/* The longest start of `range` that is kept in one piece, or that is all missing and so has no
 * bytes. */
static struct ncref_input_part start_of(const struct ncref_input *input, struct ncref_range range)
{
    struct ncref_input_part part = find_part(input, range.offset);
    bool is_kept = part.range.offset <= range.offset;
    uint64_t end = is_kept ? ncref_range_end(part.range) : part.range.offset;
    return (struct ncref_input_part){{range.offset, ncref_min(range.length, end - range.offset)},
                                     is_kept ? part.bytes + (range.offset - part.range.offset)
                                             : NULL};
}

static void advance(struct ncref_range *range, uint64_t bytes)
{
    range->offset += bytes;
    range->length -= bytes;
}

static uint64_t count_missing(const struct ncref_input *input, struct ncref_range range)
{
    uint64_t missing = 0;
    for (struct ncref_input_part part; range.length > 0; advance(&range, part.range.length)) {
        part = start_of(input, range);
        missing += part.bytes == NULL ? part.range.length : 0;
    }
    return missing;
}

bool ncref_input_has_ready(const struct ncref_input *input, struct ncref_range range)
{
    return ncref_location_is_local(input->location) || count_missing(input, range) == 0;
}

bool ncref_input_outgrew_head(const struct ncref_input *input)
{
    return input->part_count > 0 && input->parts->range.offset < NCREF_REMOTE_HEAD_BYTES;
}

static int list_missing(const struct ncref_input *input, const struct ncref_ranges *ranges,
                        struct ncref_ranges *missing, struct ncref_error *err)
{
    for (size_t i = 0; i < ranges->count; i++) {
        struct ncref_range rest = ranges->items[i];
        NCREF_TRY(ncref_input_require(input, rest.offset, rest.length, err));
        for (struct ncref_input_part part; rest.length > 0; advance(&rest, part.range.length)) {
            part = start_of(input, rest);
            if (part.bytes == NULL)
                NCREF_TRY(ncref_ranges_add(missing, part.range.offset, part.range.length, err));
        }
    }
    return NC_NOERR;
}

/* A pass over some ranges, in which kept bytes and fetched ones take turns. Each is either copied
 * to `to` or added to a checksum. */
struct pass {
    const struct ncref_input *input;
    const struct ncref_ranges *ranges;
    size_t index;  /* of the range in hand, */
    uint64_t done; /* and how much of it has been taken */
    uint8_t *to;
    uint32_t *checksums;
    bool has_checksum_each;
};

static void take(struct pass *pass, const uint8_t *bytes, size_t size)
{
    if (pass->to != NULL) {
        pass->to = mempcpy(pass->to, bytes, size);
    } else {
        uint32_t *checksum = &pass->checksums[pass->has_checksum_each ? pass->index : 0];
        *checksum = ncref_crc32c(*checksum, bytes, size);
    }
    pass->done += size;
    if (pass->done == pass->ranges->items[pass->index].length) {
        pass->index++;
        pass->done = 0;
    }
}

static void take_kept(struct pass *pass)
{
    while (pass->index < pass->ranges->count) {
        struct ncref_range rest = pass->ranges->items[pass->index];
        advance(&rest, pass->done);
        struct ncref_input_part part = start_of(pass->input, rest);
        if (part.bytes == NULL)
            return;
        take(pass, part.bytes, part.range.length);
    }
}

static void take_fetched(void *pass, const uint8_t *bytes, size_t size)
{
    take(pass, bytes, size);
    take_kept(pass);
}

static int run_pass(struct ncref_input *input, struct pass *pass, struct ncref_error *err)
{
    struct ncref_ranges missing = {0};
    int status = list_missing(input, pass->ranges, &missing, err);
    if (status == NC_NOERR)
        take_kept(pass);
    if (status == NC_NOERR && missing.count > 0) {
        struct ncref_merge_list list = ncref_merge_list_of(&missing);
        const char *remote = ncref_location_is_local(input->location) ? NULL : input->location;
        struct ncref_merge_rules rules = ncref_merge_rules_for(&list, remote, 0);
        rules.free_gap_bytes = FREE_GAP_BYTES;
        rules.request_bytes = ncref_max(rules.request_bytes, REQUEST_BYTES);
        rules.request_gap_bytes = REQUEST_BYTES;
        struct ncref_request like = {
            .location = input->location, .settings = input->settings, .pin = &input->pin};
        status = ncref_merge_fetch(&missing, &rules, &like, take_fetched, pass, err);
    }
    ncref_ranges_reset(&missing);
    return status;
}

int ncref_input_copy(struct ncref_input *input, const struct ncref_ranges *ranges,
                     struct ncref_block *bytes, struct ncref_error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < ranges->count; i++)
        size += ranges->items[i].length;
    NCREF_TRY(ncref_block_resize(bytes, size, err));
    return run_pass(input, &(struct pass){input, ranges, .to = bytes->data}, err);
}

int ncref_input_checksum(struct ncref_input *input, const struct ncref_ranges *ranges, bool of_each,
                         uint32_t *checksums, struct ncref_error *err)
{
    memset(checksums, 0, (of_each ? ranges->count : 1) * sizeof *checksums);
    struct pass pass = {input, ranges, .checksums = checksums, .has_checksum_each = of_each};
    return run_pass(input, &pass, err);
}

static int by_offset(const void *a, const void *b)
{
    const struct ncref_input_part *left = a;
    const struct ncref_input_part *right = b;
    return (left->range.offset > right->range.offset) - (left->range.offset < right->range.offset);
}

static int fetch_parts(struct ncref_input *input, const struct ncref_ranges *missing,
                       struct ncref_error *err)
{
    if (!NCREF_RESERVE(input->blocks, input->block_capacity, input->block_count + 1) ||
        !NCREF_RESERVE(input->parts, input->part_capacity, input->part_count + missing->count))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_block *block = &input->blocks[input->block_count++];
    *block = (struct ncref_block){0};
    NCREF_TRY(input->fetch != NULL ? input->fetch(input->context, missing, block, err)
                                   : ncref_input_copy(input, missing, block, err));
    const uint8_t *bytes = block->data;
    for (size_t i = 0; i < missing->count; bytes += missing->items[i++].length)
        input->parts[input->part_count++] = (struct ncref_input_part){missing->items[i], bytes};
    qsort(input->parts, input->part_count, sizeof *input->parts, by_offset);
    input->kept_bytes += block->size;
    return NC_NOERR;
}

int ncref_input_load(struct ncref_input *input, const struct ncref_ranges *ranges,
                     struct ncref_error *err)
{
    struct ncref_ranges missing = {0};
    int status = list_missing(input, ranges, &missing, err);
    if (status == NC_NOERR && missing.count > 0)
        status = fetch_parts(input, &missing, err);
    ncref_ranges_reset(&missing);
    return status;
}

static uint64_t window_bytes(const struct ncref_input *input)
{
    if (input->window_bytes > 0)
        return input->window_bytes;
    return ncref_location_is_local(input->location) ? NCREF_LOCAL_HEAD_BYTES : REMOTE_WINDOW_BYTES;
}

/* The whole steps that cover a range, but no more than one prefetch takes. */
static struct ncref_range rounded(const struct ncref_input *input, struct ncref_range range,
                                  uint64_t step)
{
    uint64_t start = range.offset / step * step;
    uint64_t end = ncref_ceil_div(ncref_range_end(range), step) * step;
    return (struct ncref_range){
        start, ncref_min(ncref_min(end, input->identity.size) - start, PREFETCH_BYTES)};
}

/* A scan that takes most of the bytes on its way through a file, as tiny chunks make it, would wait
 * a round trip for each window. This is the longest stretch behind it of which most is kept, and it
 * gets as much again. */
static uint64_t read_ahead_bytes(const struct ncref_input *input, uint64_t offset)
{
    uint64_t bytes = 0;
    for (uint64_t back = 2 * NCREF_MIB; back <= ncref_min(offset, PREFETCH_BYTES); back *= 2)
        if (count_missing(input, (struct ncref_range){offset - back, back}) < back / 2)
            bytes = back;
    return ncref_min(bytes, input->identity.size - offset);
}

static int plan_prefetch(const struct ncref_input *input, const struct ncref_range *ranges,
                         size_t count, struct ncref_ranges *plan, struct ncref_error *err)
{
    uint64_t planned_bytes = 0;
    for (size_t i = 0; i < count && planned_bytes < PREFETCH_BYTES; i++) {
        NCREF_TRY(ncref_input_require(input, ranges[i].offset, ranges[i].length, err));
        if (count_missing(input, ranges[i]) == 0)
            continue;
        struct ncref_range pages = rounded(input, ranges[i], PAGE_BYTES);
        NCREF_TRY(ncref_ranges_add(plan, pages.offset, pages.length, err));
        planned_bytes += pages.length;
    }
    ncref_ranges_merge(plan, 2 * PAGE_BYTES);
    if (plan->count == 0 || window_bytes(input) != REMOTE_WINDOW_BYTES)
        return NC_NOERR;
    uint64_t start = plan->items->offset;
    struct ncref_range ahead = {start, read_ahead_bytes(input, start)};
    if (ncref_range_end(ahead) >= ncref_range_end(plan->items[plan->count - 1])) {
        *plan->items = ahead;
        plan->count = 1;
    }
    return NC_NOERR;
}

int ncref_input_prefetch(struct ncref_input *input, const struct ncref_range *ranges, size_t count,
                         struct ncref_error *err)
{
    struct ncref_ranges plan = {0};
    int status = plan_prefetch(input, ranges, count, &plan, err);
    if (status == NC_NOERR && plan.count > 0) {
        ncref_input_trim(input);
        status = ncref_input_load(input, &plan, err);
    }
    ncref_ranges_reset(&plan);
    return status;
}

int ncref_input_read(struct ncref_input *input, uint64_t offset, size_t length, void *bytes,
                     struct ncref_error *err)
{
    NCREF_TRY(ncref_input_require(input, offset, length, err));
    for (struct ncref_range rest = {offset, length}; rest.length > 0;) {
        struct ncref_input_part part = start_of(input, rest);
        if (part.bytes != NULL) {
            bytes = mempcpy(bytes, part.bytes, part.range.length);
            advance(&rest, part.range.length);
        } else {
            struct ncref_range window = rounded(input, rest, window_bytes(input));
            NCREF_TRY(ncref_input_prefetch(input, &window, 1, err));
        }
    }
    return ncref_ranges_extend(&input->seen, offset, length, err);
}
