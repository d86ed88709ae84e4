/* What the forms share whose objects are keys of a folder, and whose references lie in indexes. */
#ifndef NCREF_SOURCES_ZARR_PAGES_H
#define NCREF_SOURCES_ZARR_PAGES_H

#include "sources/zarr/store.h"

/* Empties `ref` and starts a key below the node's path in its `scratch`. */
void ncref_ref_start_key(struct ncref_ref *ref, const struct ncref_node *node);
/* Makes that key the target. */
int ncref_ref_end_key(struct ncref_ref *ref, enum ncref_ref_kind kind, struct ncref_error *err);

/* A band is a run of chunks that the same run of indexes describes: a Parquet partition, or the
 * shards at one position along the first axis. */
struct ncref_index_layout {
    uint64_t band_chunks;
    uint64_t band_indexes;
    /* The first chunk that an index describes, and the index that describes a chunk. */
    uint64_t (*first_chunk)(const struct ncref_store *store, const struct ncref_node *node,
                            uint64_t index);
    uint64_t (*index_of)(const struct ncref_store *store, const struct ncref_node *node,
                         uint64_t chunk);
};

/* A form's each_ref for a run of bands, whose indexes it fetches several at a time. */
int ncref_indexes_each_ref(const struct ncref_store *store, const struct ncref_node *node,
                           const struct ncref_index_layout *layout, uint64_t first_band,
                           uint64_t end_band, ncref_ref_visitor *visit, void *context,
                           struct ncref_error *err);

#endif
