/* Reads chunks of a set as a program would, and compares them with what netCDF-C reads from their
 * target. They are queued, and compared and reported a batch at a time. */
#ifndef NCREF_VERIFY_COMPARE_H
#define NCREF_VERIFY_COMPARE_H

#include "verify/target_file.h"

struct ncref_comparer;

/* All of these fail only for a lack of memory or processes. */
int ncref_comparer_new(struct ncref_verification *verification, struct ncref_comparer **comparer,
                       struct ncref_error *err);
void ncref_comparer_free(struct ncref_comparer *comparer);

/* The next chunks are this target's. Unless there is a `file` that netCDF-C reads, they are only
 * decoded, and may share a batch with other targets'. Flush before and after one with a `file`. */
int ncref_comparer_begin(struct ncref_comparer *comparer, const struct ncref_ref *target,
                         struct ncref_target_file *file, struct ncref_error *err);
int ncref_compare_chunk(struct ncref_comparer *comparer, const struct ncref_var_chunk *chunk,
                        struct ncref_error *err);
/* Reports on all that is queued, and closes the file. */
int ncref_comparer_flush(struct ncref_comparer *comparer, struct ncref_error *err);

#endif
