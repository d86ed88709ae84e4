/* What the steps of one verification share. A step reports problems and goes on. */
#ifndef NCREF_VERIFY_VERIFICATION_H
#define NCREF_VERIFY_VERIFICATION_H

#include "io/io.h"
#include "model/dataset.h"
#include "model/targets.h"
#include "verify/verify.h"

enum ncref_target_state {
    NCREF_TARGET_UNCHECKED,
    NCREF_TARGET_SOUND,
    NCREF_TARGET_ABSENT, /* a chunk of a store that was never written */
    NCREF_TARGET_FAULTY,
};

struct ncref_checked_target {
    const struct ncref_target_chunks *chunks;
    const char *fingerprint; /* its line, or null */
    /* netCDF-C will read it. Its check waits until then, and uses the bytes fetched for that. */
    bool is_compared;
    enum ncref_target_state state;
    char *message; /* the fault, a remark on a sound target, or null */
};

struct ncref_verification {
    const struct ncref_verify_options *options;
    struct ncref_verify_counts *counts;
    const struct ncref_dataset *dataset;
    bool is_muted; /* share 0 finds the same, and reports it */

    /* The absent chunks that are no problem, gathered for one remark. */
    uint64_t absent_count;
    size_t absent_name_count;
    struct ncref_buf absent_names;

    struct ncref_target_list all_targets;
    /* This share of them: `target_count` from `first_target` on. */
    struct ncref_checked_target *targets;
    size_t first_target;
    size_t target_count;
    bool has_remote_targets;
};

/* findings.c */

void ncref_report_problem(struct ncref_verification *verification, const char *format, ...)
    NCREF_PRINTF(2);
void ncref_report_remark(struct ncref_verification *verification, const char *format, ...)
    NCREF_PRINTF(2);
/* Whether the user's STRICT lets a chunk be absent. */
bool ncref_may_be_absent(const struct ncref_verification *verification, bool is_expected);
/* Reports `count` absent chunks with one name as a problem, or keeps them for the remark. */
void ncref_note_absent(struct ncref_verification *verification, const char *name, uint64_t count,
                       bool is_expected);
int ncref_note_absent_runs(struct ncref_verification *verification,
                           const struct ncref_chunk_index *index, const struct ncref_ranges *runs,
                           struct ncref_error *err);
void ncref_report_absent(struct ncref_verification *verification);

/* references.c: checks what the set itself holds, and fills `all_targets`. */
int ncref_verify_references(struct ncref_verification *verification, struct ncref_error *err);

/* targets.c */

/* Fills `targets`. */
int ncref_choose_targets(struct ncref_verification *verification, struct ncref_error *err);
/* Checks and reports those that are not compared. */
int ncref_verify_targets(struct ncref_verification *verification, struct ncref_error *err);
/* Checks that a target is long enough and unchanged. `head` is the finished request for its first
 * bytes, or null if that failed with `err`. Any thread may call it. */
int ncref_check_target(const struct ncref_verification *verification,
                       struct ncref_checked_target *target, const struct ncref_request *head,
                       struct ncref_error *err);
void ncref_report_target(struct ncref_verification *verification,
                         const struct ncref_checked_target *target);

/* values.c: the same as ncref_verify_targets, and then it reads and compares the sample. */
int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err);

#endif
