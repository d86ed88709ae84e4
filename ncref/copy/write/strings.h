/* Reading a block's strings within a limit of memory. Their size shows only as they are decoded, so
 * they are read in small steps, and for fewer chunks at a time if they turn out long. */
#ifndef NCREF_COPY_WRITE_STRINGS_H
#define NCREF_COPY_WRITE_STRINGS_H

#include "copy/write/block.h"

/* Gives the block the `elements` and `values` of a run of its pieces. Lowers *count, down to 1,
 * until they fit the block's `string_bytes`. */
int ncref_copy_strings_read(struct ncref_copy_block *block, const struct ncref_piece *pieces,
                            size_t *count, struct ncref_error *err);

void ncref_copy_strings_free(struct ncref_copy_block *block);

#endif
