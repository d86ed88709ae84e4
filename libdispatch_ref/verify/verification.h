/* What the steps of one verification share. A step reports problems and goes on. */
#ifndef NCREF_VERIFY_VERIFICATION_H
#define NCREF_VERIFY_VERIFICATION_H

#include "io/io.h"
#include "verify/chunk.h"
#include "verify/verify.h"

enum ncref_target_state {
    NCREF_TARGET_UNCHECKED,
    NCREF_TARGET_OK,
    NCREF_TARGET_ABSENT, /* a chunk of a store that was never written */
    NCREF_TARGET_BAD,
};

struct ncref_checked_target {
    const struct ncref_target_chunks *chunks;
    const char *fingerprint; /* its line, or null */
    /* netCDF-C will read it. Its check waits until then, and uses the bytes fetched for that. */
    bool is_compared;
    bool is_checked_by_read; /* of its one chunk, so it needs no request of its own */
    enum ncref_target_state state;
    char *message; /* what is bad, a note on a target that is OK, or null */

    struct ncref_var_chunk *parts; /* of inlined chunks, that came from it */
    size_t part_count;
    size_t part_capacity;
};

struct ncref_verification {
    const struct ncref_verify_options *options;
    struct ncref_verify_counts *counts;
    const struct ncref_dataset *dataset;
    bool is_silent; /* share 0 finds the same, and reports it */

    /* The absent chunks that are no problem, gathered for one note. */
    uint64_t absent_count;
    size_t absent_name_count;
    struct ncref_buf absent_names;

    struct ncref_target_list references;
    struct ncref_checked_target *targets; /* of this share, and then a zeroed one */
    size_t target_count;
    bool has_remote_targets;
};

/* findings.c */

enum ncref_finding { NCREF_NOTE, NCREF_PROBLEM };

void ncref_report(struct ncref_verification *verification, enum ncref_finding finding,
                  const char *format, ...) NCREF_PRINTF(3);
/* Whether the user's STRICT lets a chunk be absent. */
bool ncref_may_be_absent(const struct ncref_verification *verification, bool is_expected);
/* Reports `count` absent chunks with one name as a problem, or keeps them for the note. */
void ncref_note_absent(struct ncref_verification *verification, const char *name, uint64_t count,
                       bool is_expected);
int ncref_note_absent_runs(struct ncref_verification *verification,
                           const struct ncref_chunk_index *index, const struct ncref_ranges *runs,
                           struct ncref_error *err);
void ncref_report_absent(struct ncref_verification *verification);

/* references.c: checks what the set itself holds, and fills `references`. */
int ncref_verify_references(struct ncref_verification *verification, struct ncref_error *err);

/* targets.c */

/* Fills `targets`. */
int ncref_list_targets(struct ncref_verification *verification, struct ncref_error *err);
/* Checks and reports those that are neither compared nor checked by a read. */
int ncref_verify_targets(struct ncref_verification *verification, struct ncref_error *err);
/* Checks that a target is long enough and unchanged. `head` is the finished request for its first
 * bytes, or null if that failed with `err`. Any thread may call it. */
int ncref_check_target(const struct ncref_verification *verification,
                       struct ncref_checked_target *target, const struct ncref_request *head,
                       struct ncref_error *err);
void ncref_report_target(struct ncref_verification *verification,
                         const struct ncref_checked_target *target);

/* inlined.c: fills the targets' `parts`, where the set tells which file gave what. */
int ncref_find_inlined_parts(struct ncref_verification *verification,
                             const struct ncref_map *array_vars, struct ncref_error *err);

/* values.c: the same as ncref_verify_targets, and then it reads and compares the sample. */
int ncref_verify_values(struct ncref_verification *verification, struct ncref_error *err);

#endif
