/* Reading a block's strings within a limit of memory. Their size shows only as they are decoded, so
 * they are read in small steps, and for fewer chunks at a time if they turn out long. */
#ifndef NCREF_WRITE_SOURCE_STRINGS_H
#define NCREF_WRITE_SOURCE_STRINGS_H

#include "write/source/block.h"

/* Gives the block the `elements` and `values` of a run of its chunks. Lowers *count, down to 1,
 * until they fit `string_bytes`. */
int ncref_copy_strings_read(struct ncref_copy_block *block, const struct ncref_output_chunk *chunks,
                            size_t *count, struct ncref_error *err);

void ncref_copy_strings_free(struct ncref_copy_block *block);

#endif
