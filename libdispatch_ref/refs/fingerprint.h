/* What a scan saw of each target, so that a read can tell whether its references still hold.
 *
 * A set keeps one line of text for each target in an attribute of its root group (docs/sets.md).
 * The lines name only targets and byte ranges, so they survive any renumbering of chunks. */
#ifndef NCREF_REFS_FINGERPRINT_H
#define NCREF_REFS_FINGERPRINT_H

#include "io/io.h"
#include "refs/ranges.h"
#include "refs/store.h"

#define NCREF_FINGERPRINTS "_ncref_targets"

/* Starts zeroed. Both lists are sorted and have no overlaps. */
struct ncref_fingerprint {
    struct ncref_identity identity; /* without the inode */
    struct ncref_ranges scanned;    /* the metadata and inlined bytes that the scan read */
    uint32_t checksum;              /* their CRC-32C, in order */
    struct ncref_ranges blocks;     /* chunks, or parts of large ones; empty without --checksums */
    uint32_t *block_checksums;
};

int ncref_fingerprint_parse(const char *line, struct ncref_fingerprint *fingerprint,
                            struct ncref_error *err);
void ncref_fingerprint_reset(struct ncref_fingerprint *fingerprint);

/* Whether `now` is the very version that was scanned. If it is not, the checksum decides. */
bool ncref_fingerprint_matches(const struct ncref_fingerprint *fingerprint,
                               const struct ncref_identity *now);

/* Of another version, each fails if it shows that the target has changed. It may have grown. */
int ncref_fingerprint_check_size(const struct ncref_fingerprint *fingerprint, const char *location,
                                 const struct ncref_identity *now, struct ncref_error *err);
int ncref_fingerprint_check_sum(const struct ncref_fingerprint *fingerprint, const char *location,
                                uint32_t checksum, struct ncref_error *err);

/* Fills a map from each target, as the store's references write it, to its line. The lines are the
 * store's, so the map is reset without a function. */
int ncref_fingerprints_index(const struct ncref_store *store, struct ncref_map *lines,
                             struct ncref_error *err);
/* The same, from the location that ncref_ref_location gives each target. */
int ncref_fingerprints_by_location(const struct ncref_store *store, struct ncref_map *lines,
                                   struct ncref_error *err);

/* These add to a store that is being made, after its root's attributes, which would replace
 * them. Of two lines for one target the later counts. */
int ncref_fingerprints_put(struct ncref_store *store, const char *target, const char *line,
                           struct ncref_error *err);
int ncref_fingerprints_record(struct ncref_store *store, const char *target,
                              const struct ncref_fingerprint *fingerprint, struct ncref_error *err);
/* Adds all that `from` has, each under the location that ncref_ref_location gives its target. */
int ncref_fingerprints_copy(struct ncref_store *store, const struct ncref_store *from,
                            struct ncref_error *err);

#endif
