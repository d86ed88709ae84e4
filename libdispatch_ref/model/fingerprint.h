/* What a scan saw of each target, so that a read can tell whether its references still hold.
 *
 * A data set keeps one line of text for each target (docs/reference/sets.md).
 * The lines name only targets and byte ranges, so they survive any renumbering of chunks. */
#ifndef NCREF_MODEL_FINGERPRINT_H
#define NCREF_MODEL_FINGERPRINT_H

#include "io/io.h"
#include "model/dataset.h"
#include "model/digest.h"

/* What checking a remote target may cost a read, and the parts of that for what the scan took and
 * for what a join took later. */
#define NCREF_CHECK_REQUESTS 16
#define NCREF_SCAN_SAMPLE_REQUESTS 12
#define NCREF_JOIN_SAMPLE_REQUESTS (NCREF_CHECK_REQUESTS - NCREF_SCAN_SAMPLE_REQUESTS)

#define NCREF_MOST_DIGESTS 64

/* Starts zeroed. */
struct ncref_fingerprint {
    struct ncref_identity identity; /* its size, time and ETag */
    /* The first covers what the scan read, with a sample of the data. The others cover what a join
     * inlined, or a sample of a digest that takes too many requests for a read. */
    struct ncref_range_digest *digests;
    size_t digest_count;
    size_t digest_capacity;
    /* If not 0, it also stands for all targets in the folder that many levels above its own. */
    unsigned folder_depth;
    struct ncref_ranges blocks; /* chunks, or parts of large ones; empty without --checksums */
    uint32_t *block_checksums;
};

int ncref_fingerprint_parse(const char *line, struct ncref_fingerprint *fingerprint,
                            struct ncref_error *err);
void ncref_fingerprint_reset(struct ncref_fingerprint *fingerprint);
/* Appends a zeroed digest. Null if memory ran out. */
struct ncref_range_digest *ncref_fingerprint_add_digest(struct ncref_fingerprint *fingerprint);

/* The part of a line that the scan wrote, which no join changes. It tells one file from another. */
const char *ncref_fingerprint_of_scan(const char *line);
/* A line's `folder_depth`, without the cost of parsing it. */
unsigned ncref_fingerprint_folder_depth(const char *line);

/* Whether `now` is the very version that was scanned. If it is not, the digests decide. */
bool ncref_fingerprint_matches(const struct ncref_fingerprint *fingerprint,
                               const struct ncref_identity *now);

/* Of another version, each fails if it shows that the target has changed. It may have grown. */
int ncref_fingerprint_check_size(const struct ncref_fingerprint *fingerprint, const char *location,
                                 const struct ncref_identity *now, struct ncref_error *err);
int ncref_fingerprint_compare(const struct ncref_fingerprint *fingerprint, uint64_t chosen,
                              const uint32_t *checksums, const char *location,
                              struct ncref_error *err);

/* A bit for each digest to check: the cheapest first, while their requests fit the budget. With
 * `must_check`, that is at least one that covers something, since a fingerprint from 0.1.0 has no
 * sample. */
uint64_t ncref_fingerprint_choose(const struct ncref_fingerprint *fingerprint, size_t budget,
                                  bool must_check);
/* Checks the size and those digests, and blocks meanwhile. `first` is as in ncref_digests_fetch. */
int ncref_fingerprint_check(const struct ncref_fingerprint *fingerprint, size_t budget,
                            bool must_check, const struct ncref_request *first,
                            struct ncref_error *err);

/* These set a target's line in the data set's `fingerprints`, in place of any earlier one. */
int ncref_dataset_put_fingerprint(struct ncref_dataset *dataset, const char *target,
                                  const char *line, struct ncref_error *err);
int ncref_dataset_record_fingerprint(struct ncref_dataset *dataset, const char *target,
                                     const struct ncref_fingerprint *fingerprint,
                                     struct ncref_error *err);
/* Fills a map from each target's location to its line. The lines are the data set's, so the map is
 * reset without a function. */
int ncref_dataset_fingerprints_by_location(const struct ncref_dataset *dataset,
                                           struct ncref_map *lines, struct ncref_error *err);

#endif
