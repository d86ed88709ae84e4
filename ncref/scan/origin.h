/* One version of a file, local or remote, from which ranges are fetched. */
#ifndef NCREF_SCAN_ORIGIN_H
#define NCREF_SCAN_ORIGIN_H

#include "refs/fingerprint.h"

/* Half a megabyte takes an object store a fraction of the time of one more round trip. */
#define NCREF_REMOTE_HEAD_BYTES (512 * NCREF_KIB)

/* Starts zeroed. */
struct ncref_origin {
    const char *location; /* borrowed */
    struct ncref_identity identity;
    struct ncref_block head; /* the file's first bytes, which hold most or all of its metadata */
    struct ncref_pin pin;
};

int ncref_origin_open(struct ncref_origin *origin, const char *location, struct ncref_error *err);
int ncref_origin_open_with_head(struct ncref_origin *origin, const char *location,
                                uint64_t head_bytes, struct ncref_error *err);
/* The same with next to no head, for a caller that may need only the identity. */
int ncref_origin_probe(struct ncref_origin *origin, const char *location, struct ncref_error *err);
void ncref_origin_reset(struct ncref_origin *origin);

/* Fails unless all that a fingerprint covers is as it was. */
int ncref_origin_check(struct ncref_origin *origin, const struct ncref_fingerprint *fingerprint,
                       struct ncref_error *err);

/* Fetches all ranges at once, each into its zeroed block, which the caller resets also after a
 * failure. `source` is the origin here, and something that stands for it in a worker. */
typedef int ncref_fetcher(void *source, const struct ncref_ranges *ranges,
                          struct ncref_block *bodies, struct ncref_error *err);
ncref_fetcher ncref_origin_fetch;

/* Whether fetching these ranges takes a round trip. */
bool ncref_origin_must_travel(const struct ncref_origin *origin, const struct ncref_ranges *ranges);

#endif
