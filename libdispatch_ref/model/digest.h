/* A checksum of some ranges of a file, and the requests that it takes to check it. */
#ifndef NCREF_MODEL_DIGEST_H
#define NCREF_MODEL_DIGEST_H

#include "base/ranges.h"
#include "io/io.h"

/* Starts zeroed. */
struct ncref_range_digest {
    struct ncref_ranges ranges; /* sorted, and without overlaps */
    uint32_t checksum;          /* the CRC-32C of their bytes, end to end */
};

/* The request that fetches the first bytes of `ranges` from `position` on, with those that follow
 * closely. It is empty after the last. */
struct ncref_range ncref_ranges_next_request(const struct ncref_ranges *ranges, uint64_t position);
size_t ncref_ranges_count_requests(const struct ncref_ranges *ranges);

/* Adds to `sample` a part of `ranges` that takes at most `requests`. It holds the last of them,
 * and then the first and others at even steps. */
int ncref_ranges_sample(const struct ncref_ranges *ranges, size_t requests,
                        struct ncref_ranges *sample, struct ncref_error *err);

/* Goes on from `checksum` over what `ranges` select of the bytes that a request brought. */
uint32_t ncref_ranges_checksum(const struct ncref_ranges *ranges, uint32_t checksum,
                               struct ncref_range request, const uint8_t *bytes);

/* Works out the present checksums of the digests that have a bit in `chosen`, in one pass, and
 * blocks meanwhile. `first` is a request for the file that has ended, and gives the pin and the
 * settings. If it still holds the file's first bytes, they are not fetched again. */
int ncref_digests_fetch(const struct ncref_range_digest *digests, size_t count, uint64_t chosen,
                        const struct ncref_request *first, uint32_t *checksums,
                        struct ncref_error *err);

#endif
