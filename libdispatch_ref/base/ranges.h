/* Lists of byte ranges in one file. */
#ifndef NCREF_BASE_RANGES_H
#define NCREF_BASE_RANGES_H

#include "base/buf.h"

#include <stdint.h>

struct ncref_range {
    uint64_t offset;
    uint64_t length;
};

/* Starts zeroed. */
struct ncref_ranges {
    struct ncref_range *items;
    size_t count;
    size_t capacity;
};

static inline uint64_t ncref_range_end(struct ncref_range range)
{
    return range.offset + range.length;
}

/* Ignores an empty range. */
int ncref_ranges_add(struct ncref_ranges *ranges, uint64_t offset, uint64_t length,
                     struct ncref_error *err);
/* The same, but lengthens the last range if that ends at `offset`. */
int ncref_ranges_extend(struct ncref_ranges *ranges, uint64_t offset, uint64_t length,
                        struct ncref_error *err);
int ncref_ranges_add_all(struct ncref_ranges *ranges, const struct ncref_ranges *more,
                         struct ncref_error *err);
/* Adds the ranges that hold `part` of the bytes that `pieces` give when joined in order. */
int ncref_ranges_add_part(struct ncref_ranges *ranges, const struct ncref_range *pieces,
                          size_t count, struct ncref_range part, struct ncref_error *err);
void ncref_ranges_sort(struct ncref_ranges *ranges);
/* Sorts, and merges ranges that overlap or lie at most `gap` bytes apart. */
void ncref_ranges_merge(struct ncref_ranges *ranges, uint64_t gap);
/* In a sorted list without overlaps, the position of the first range that ends after `offset`. */
size_t ncref_ranges_seek(const struct ncref_ranges *ranges, uint64_t offset);
void ncref_ranges_reset(struct ncref_ranges *ranges);

/* A sorted list without overlaps in the packed form that docs/reference/sets.md describes. */
void ncref_ranges_pack(const struct ncref_ranges *ranges, struct ncref_buf *packed);
/* Refuses more than `most` ranges, and one that ends after `end`. */
int ncref_ranges_unpack(const struct ncref_buf *packed, size_t most, uint64_t end,
                        struct ncref_ranges *ranges, struct ncref_error *err);

#endif
