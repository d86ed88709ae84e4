/* Walks through the files and objects that hold an array of the source. */
#ifndef NCREF_WRITE_SOURCE_REFS_H
#define NCREF_WRITE_SOURCE_REFS_H

#include "model/dataset.h"
#include "write/output/region.h"

/* Visits the references to a box of chunks, or to all if that is null. In a source that holds its
 * chunks, those are the keys that its chunks or shards would have, and no shard's index is read. */
int ncref_each_ref_in(const struct ncref_dataset *source, const struct ncref_chunk_index *index,
                      const struct ncref_region *chunks, ncref_ref_visitor *visit, void *context,
                      struct ncref_error *err);

#endif
