/* The read engine: values from a data set's chunks. It serves the driver and the command.
 *
 * Any number of threads may read through one reader, and it keeps working in a forked child. */
#ifndef NCREF_READ_READER_H
#define NCREF_READ_READER_H

#include "model/dataset.h"
#include "read/cells/slab.h"

struct ncref_reader;

/* `dataset` is borrowed, and its options give STRICT, READAHEAD and the sizes of the caches. The
 * reader shares the process's CACHE_TOTAL with the others. */
int ncref_reader_new(const struct ncref_dataset *dataset, struct ncref_reader **reader,
                     struct ncref_error *err);
/* For a caller that plans its own memory and reads: this reader keeps within `budget_bytes` of its
 * own, and does not read ahead. */
int ncref_reader_new_with_budget(const struct ncref_dataset *dataset, size_t budget_bytes,
                                 struct ncref_reader **reader, struct ncref_error *err);
/* Cancels read-ahead and returns the caches' memory. No read may be running. */
void ncref_reader_free(struct ncref_reader *reader);

/* Reads values as `type`, which ncref_converter_for accepts with the variable's. NC_ERANGE comes
 * with every value converted and no message. After any other failure the message names the variable
 * and chunk, and the buffer holds nothing to use or free. */
int ncref_read(struct ncref_reader *reader, const struct ncref_var *var,
               const struct ncref_slab *slab, nc_type type, void *values, struct ncref_error *err);

/* Fetches chunks of one segment as they are stored, into new blocks, without caching them. The
 * block of an absent chunk stays zeroed. */
int ncref_read_stored(struct ncref_reader *reader, const struct ncref_var *var,
                      const struct ncref_segment *segment, const uint64_t *chunks, size_t count,
                      struct ncref_block *stored, struct ncref_error *err);

/* A count that grows with each read that meets an absent chunk. */
uint64_t ncref_reader_absent_reads(struct ncref_reader *reader);

/* A size that the program chose is a limit: the cache no longer grows by itself. A null `var` sets
 * it for every variable that has no size of its own. */
void ncref_reader_limit_cache(struct ncref_reader *reader, const struct ncref_var *var,
                              size_t bytes);
size_t ncref_reader_cache_size(struct ncref_reader *reader, const struct ncref_var *var);

#endif
