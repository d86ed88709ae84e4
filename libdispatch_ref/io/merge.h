/* Which ranges go in one request. Neighbours merge where the gap costs less than a request, and
 * long runs split so that the connections fill. Reads, scans and fingerprints all merge here. */
#ifndef NCREF_IO_MERGE_H
#define NCREF_IO_MERGE_H

#include "base/ranges.h"
#include "io/io.h"

/* The caller's own list of ranges, in which each file's lie together and in ascending order. */
struct ncref_merge_list {
    const void *items;
    size_t count;
    /* Gives an item's range. False if it cannot share a request with the item before it. */
    bool (*get)(const void *items, size_t index, struct ncref_range *range);
};

struct ncref_merge_rules {
    uint64_t request_bytes;     /* a request is full once it has this many wanted bytes */
    uint64_t free_gap_bytes;    /* a gap up to this is always bridged, */
    uint64_t gap_bytes;         /* and up to this if the range after it is large enough */
    uint64_t request_gap_bytes; /* all of one request's gaps together */
};

/* The list of a plain array of ranges in one file. */
struct ncref_merge_list ncref_merge_list_of(const struct ncref_ranges *ranges);

/* The rules that suit the list, and what has been measured of the way to `location`. That is null
 * for local files. `gap_budget_bytes` is for the gaps of all requests that are under way at once.
 */
struct ncref_merge_rules ncref_merge_rules_for(const struct ncref_merge_list *list,
                                               const char *location, uint64_t gap_budget_bytes);

/* How many items, from `first` on, one request should bring. `request` gets its range. */
size_t ncref_merge_next(const struct ncref_merge_list *list, size_t first,
                        const struct ncref_merge_rules *rules, struct ncref_range *request);

typedef void ncref_bytes_visitor(void *context, const uint8_t *bytes, size_t size);

/* Fetches ranges that ascend without overlap, and blocks meanwhile. `visit` gets their bytes in
 * order, without the gaps. `like` gives the location, the pin and the settings. */
int ncref_merge_fetch(const struct ncref_ranges *ranges, const struct ncref_merge_rules *rules,
                      const struct ncref_request *like, ncref_bytes_visitor *visit, void *context,
                      struct ncref_error *err);

#endif
