/* A file as a scanner reads it: small reads from a cache that is filled in few, large requests.
 * It remembers which bytes were read, because the file's fingerprint covers just those. */
#ifndef NCREF_SCAN_INPUT_H
#define NCREF_SCAN_INPUT_H

#include "base/map.h"
#include "scan/origin.h"

/* The caller zeroes it and fills the first part. */
struct ncref_input {
    const char *location;
    struct ncref_identity identity;
    ncref_fetcher *fetch;
    void *source;
    uint64_t window_bytes; /* what a miss fetches; 0 to suit the location */

    struct ncref_ranges seen;
    struct ncref_map pages; /* a page's number to its bytes, which lie in `bodies` */
    struct ncref_block *bodies;
    size_t body_count;
    size_t body_capacity;
};

struct ncref_input ncref_input_from(struct ncref_origin *origin);
void ncref_input_reset(struct ncref_input *input);

/* Fails, saying that the file is truncated, unless it holds these bytes. */
int ncref_input_require(const struct ncref_input *input, uint64_t offset, uint64_t length,
                        struct ncref_error *err);

/* Reads bytes, and adds them to `seen`. */
int ncref_input_read(struct ncref_input *input, uint64_t offset, size_t length, void *bytes,
                     struct ncref_error *err);

/* Whether reading these bytes takes no round trip. */
bool ncref_input_is_at_hand(const struct ncref_input *input, struct ncref_range range);

/* Fetches together what will soon be read, or as much of its start as suits the cache. */
int ncref_input_prefetch(struct ncref_input *input, const struct ncref_range *ranges, size_t count,
                         struct ncref_error *err);

/* The CRC-32C of all the ranges in order, or with `of_each` one for each range. */
int ncref_input_checksum(struct ncref_input *input, const struct ncref_ranges *ranges, bool of_each,
                         uint32_t *checksums, struct ncref_error *err);

#endif
