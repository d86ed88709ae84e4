#include "base/ranges.h"

#include "base/checked.h"
#include "base/varint.h"

#include <stdlib.h>

int ncref_ranges_add(struct ncref_ranges *ranges, uint64_t offset, uint64_t length,
                     struct ncref_error *err)
{
    if (length == 0)
        return NC_NOERR;
    if (!NCREF_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
        return NCREF_FAIL_MEMORY(err);
    ranges->items[ranges->count++] = (struct ncref_range){offset, length};
    return NC_NOERR;
}

int ncref_ranges_extend(struct ncref_ranges *ranges, uint64_t offset, uint64_t length,
                        struct ncref_error *err)
{
    if (ranges->count == 0 || ncref_range_end(ranges->items[ranges->count - 1]) != offset)
        return ncref_ranges_add(ranges, offset, length, err);
    ranges->items[ranges->count - 1].length += length;
    return NC_NOERR;
}

int ncref_ranges_add_part(struct ncref_ranges *ranges, const struct ncref_range *pieces,
                          size_t count, struct ncref_range part, struct ncref_error *err)
{
    for (size_t i = 0; i < count && part.length > 0; i++) {
        uint64_t skipped = ncref_min(part.offset, pieces[i].length);
        uint64_t taken = ncref_min(part.length, pieces[i].length - skipped);
        NCREF_TRY(ncref_ranges_add(ranges, pieces[i].offset + skipped, taken, err));
        part = (struct ncref_range){part.offset - skipped, part.length - taken};
    }
    return NC_NOERR;
}

int ncref_ranges_add_all(struct ncref_ranges *ranges, const struct ncref_ranges *more,
                         struct ncref_error *err)
{
    for (size_t i = 0; i < more->count; i++)
        NCREF_TRY(ncref_ranges_add(ranges, more->items[i].offset, more->items[i].length, err));
    return NC_NOERR;
}

static int by_offset(const void *a, const void *b)
{
    const struct ncref_range *left = a;
    const struct ncref_range *right = b;
    return NCREF_ORDER(left->offset, right->offset);
}

void ncref_ranges_sort(struct ncref_ranges *ranges)
{
    if (ranges->count > 1)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, by_offset);
}

void ncref_ranges_merge(struct ncref_ranges *ranges, uint64_t gap)
{
    if (ranges->count == 0)
        return;
    ncref_ranges_sort(ranges);
    struct ncref_range *last = ranges->items;
    for (size_t i = 1; i < ranges->count; i++) {
        struct ncref_range next = ranges->items[i];
        uint64_t end = ncref_range_end(*last);
        if (next.offset > end && next.offset - end > gap)
            *++last = next;
        else
            last->length = ncref_max(end, ncref_range_end(next)) - last->offset;
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

size_t ncref_ranges_seek(const struct ncref_ranges *ranges, uint64_t offset)
{
    size_t low = 0;
    size_t high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ncref_range_end(ranges->items[middle]) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ncref_ranges_reset(struct ncref_ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ncref_ranges){0};
}

static uint64_t gap_before(const struct ncref_ranges *ranges, size_t i)
{
    return ranges->items[i].offset - (i == 0 ? 0 : ncref_range_end(ranges->items[i - 1]));
}

void ncref_ranges_pack(const struct ncref_ranges *ranges, struct ncref_buf *packed)
{
    for (size_t i = 0; i < ranges->count;) {
        uint64_t gap = gap_before(ranges, i);
        uint64_t length = ranges->items[i].length;
        size_t run = 1;
        while (i + run < ranges->count && gap_before(ranges, i + run) == gap &&
               ranges->items[i + run].length == length)
            run++;
        ncref_varint_append(packed, gap);
        ncref_varint_append(packed, length);
        ncref_varint_append(packed, run);
        i += run;
    }
}

int ncref_ranges_unpack(const struct ncref_buf *packed, size_t most, uint64_t end,
                        struct ncref_ranges *ranges, struct ncref_error *err)
{
    uint64_t position = 0;
    const uint8_t *at = (const uint8_t *)packed->data;
    const uint8_t *stop = at ? at + packed->size : NULL;
    while (at != stop) {
        uint64_t gap = 0;
        uint64_t length = 0;
        uint64_t run = 0;
        uint64_t span = 0;
        if (!ncref_varint_take(&at, stop, &gap) || !ncref_varint_take(&at, stop, &length) ||
            !ncref_varint_take(&at, stop, &run) || length == 0 || run > most - ranges->count ||
            !NCREF_ADD_FITS(gap, length, &span) || !NCREF_MUL_FITS(span, run, &span) ||
            span > end - position)
            return NCREF_FAIL(err, NCREF_EBROKEN, "its list of ranges makes no sense");
        for (; run > 0; run--, position += gap + length)
            NCREF_TRY(ncref_ranges_add(ranges, position + gap, length, err));
    }
    return NC_NOERR;
}
