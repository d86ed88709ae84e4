/* Holds replies back until their target is known to be the one that was scanned.
 *
 * The first reply tells the target's version. If that is not the one in the fingerprint, or the
 * target is local, the guard fetches some of what the fingerprint covers and compares checksums,
 * while replies wait. Where another version is likely, it does so at once, beside the first
 * request. A target without a fingerprint has a null guard, which only ncref_guard_expect and the
 * functions for blocks accept. */
#ifndef NCREF_READ_VALIDATE_GUARD_H
#define NCREF_READ_VALIDATE_GUARD_H

#include "base/ranges.h"
#include "read/validate/check.h"

struct ncref_guard;

/* `line` is the target's fingerprint. The caller frees the guard even after a failure. */
int ncref_guard_new(struct ncref_validator *validator, const char *line, const char *location,
                    struct ncref_pin *pin, struct ncref_guard **guard, struct ncref_error *err);
void ncref_guard_free(struct ncref_guard *guard);

/* A request to the target is about to start. */
void ncref_guard_expect(struct ncref_guard *guard);
/* A reply has come from version `now`. `is_first` holds until one has been validated. Resumes the
 * waiter, at once or later. */
void ncref_guard_await(struct ncref_guard *guard, const struct ncref_identity *now, bool is_first,
                       struct ncref_waiter *waiter);

/* Starts to check digests that take about `budget` requests, unless the guard has passed or is
 * checking. Resumes the waiter, if there is one, at once or later. */
void ncref_guard_check(struct ncref_guard *guard, size_t budget, struct ncref_waiter *waiter);

/* Blocks are the parts of a target that have checksums of their own. These need no lock. */
bool ncref_guard_has_blocks(const struct ncref_guard *guard);
/* Widens a range to whole blocks. */
struct ncref_range ncref_guard_widen(const struct ncref_guard *guard, struct ncref_range range);
/* Verifies the blocks that lie inside some bytes. */
int ncref_guard_verify(const struct ncref_guard *guard, uint64_t offset,
                       const struct ncref_block *bytes, struct ncref_error *err);

#endif
