/* The verification of one set. Its steps report problems and go on; they fail only if they cannot.
 */
#ifndef NCREF_VERIFY_VERIFICATION_H
#define NCREF_VERIFY_VERIFICATION_H

#include "cli/progress.h"
#include "scan/scanner.h"
#include "scan/targets.h"

/* Those that are no problem, gathered for one line. */
struct ncref_absent_chunks {
    uint64_t count;
    size_t names;
    struct ncref_buf text;
};

struct ncref_verification {
    const char *name; /* of the set, for messages */
    const struct ncref_dataset *dataset;
    struct ncref_progress progress;
    size_t problems;
    bool is_muted; /* rank 0 finds the same, and reports it */

    /* The user's STRICT. The set is opened without it, so that no absence ends the work. */
    enum ncref_strict strict;
    struct ncref_absent_chunks absent;

    struct ncref_map targets; /* see scan/targets.h */
    bool *is_sound;           /* for each of them: it is this rank's, there and unchanged */
    bool has_remote_targets;
    size_t checked_targets;
    size_t fingerprinted_targets;

    /* For --deep. */
    struct ncref_scanner *scanner;
    double share; /* of the chunks to read */
    double owed;  /* a chunk is read each time that this reaches 1 */
    uint64_t decoded_chunks;
    uint64_t compared_chunks;
    uint64_t compared_inlined_values;
};

/* Each prints one line on stdout. Only the first counts as a problem. */
void ncref_verification_fault(struct ncref_verification *verification, const char *format, ...)
    NCREF_PRINTF(2);
void ncref_verification_remark(struct ncref_verification *verification, const char *format, ...)
    NCREF_PRINTF(2);

bool ncref_verification_allows_absent(const struct ncref_verification *verification,
                                      bool is_expected);
/* Takes note of `count` absent chunks by one name, or of an array's runs of them. */
void ncref_verification_absent(struct ncref_verification *verification, const char *name,
                               uint64_t count, bool is_expected);
int ncref_verification_absent_runs(struct ncref_verification *verification,
                                   const struct ncref_node *node, const struct ncref_ranges *runs,
                                   struct ncref_error *err);
void ncref_verification_report_absent(struct ncref_verification *verification);

/* Checks the metadata and Parquet partitions, and fills `targets`. */
int ncref_verify_references(struct ncref_verification *verification, struct ncref_error *err);
/* Checks that each target is there, long enough and unchanged, and fills `is_sound`. */
int ncref_verify_targets(struct ncref_verification *verification, struct ncref_error *err);
/* Reads chunks as a program would, and compares them with what netCDF-C reads from the targets. */
int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err);

#endif
