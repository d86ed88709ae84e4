/* A data set as the Zarr v2 groups and arrays that a reference set holds. */
#ifndef NCREF_WRITE_SET_EXPORT_H
#define NCREF_WRITE_SET_EXPORT_H

#include "write/zarr/documents.h"

/* Gets a group's or an array's documents, and may add to them. `index` is null for a group, and for
 * an array without chunks. */
typedef int ncref_node_visitor(void *context, struct ncref_documents *documents,
                               const struct ncref_chunk_index *index, struct ncref_error *err);

/* Visits each group, and then its arrays. A variable of several segments becomes an array for each,
 * in a group beside it (docs/mapping.md). A variable without segments is left out. */
int ncref_export_set(const struct ncref_dataset *dataset, ncref_node_visitor *visit, void *context,
                     struct ncref_error *err);

#endif
