/* How a variable lies in a file, and its way from there into the scan's data set. */
#ifndef NCREF_SOURCES_SCAN_FILE_VAR_H
#define NCREF_SOURCES_SCAN_FILE_VAR_H

#include "sources/scan/scan.h"

struct ncref_file_chunk {
    uint64_t number; /* in the grid over the variable's shape */
    struct ncref_range range;
    uint32_t skipped; /* bit i is set if codec i was not applied to it */
};

struct ncref_file_var {
    struct ncref_var *var;
    uint64_t chunk[NCREF_MAX_RANK];
    /* What the file holds of the variable, which may end before its unlimited dimensions do. */
    uint64_t extent[NCREF_MAX_RANK];

    struct ncref_dtype dtype;
    struct ncref_item *codecs; /* in the order of encoding; may be null */

    /* What a chunk that was never written reads as, and the same as a stored element. */
    union ncref_value absent;
    struct ncref_buf hole;
    /* The stored element that the variable shows past `extent`, in its tail. */
    struct ncref_buf tail;

    struct ncref_file_chunk *chunks; /* in ascending order */
    size_t chunk_count;
    size_t chunk_capacity;
};

/* One uncompressed chunk of the variable's own type and shape, not yet listed. */
void ncref_file_var_init(struct ncref_file_var *storage, struct ncref_var *var);
void ncref_file_var_reset(struct ncref_file_var *storage);
int ncref_file_var_add(struct ncref_file_var *storage, struct ncref_file_chunk chunk,
                       struct ncref_error *err);

/* Whether the file holds less of the variable than its dimensions show. */
bool ncref_file_var_is_short(const struct ncref_file_var *storage);

/* A new layout for it. NCREF_EUNKNOWN says why its chunks could not be decoded. */
int ncref_file_var_layout(const struct ncref_file_var *storage, struct ncref_layout **layout,
                          struct ncref_error *err);
/* Decodes a chunk whose `skipped` is as above. */
int ncref_chunk_decode(const struct ncref_layout *layout, uint32_t skipped, const uint8_t *bytes,
                       size_t size, struct ncref_block *elements, struct ncref_error *err);

/* Gives the variable references to its chunks. Inlines a small coordinate, and each chunk that a
 * reader could not take as it lies. NCREF_EUNKNOWN means that nothing was added. */
int ncref_file_var_put(const struct ncref_file_var *storage, struct ncref_scan *scan,
                       struct ncref_error *err);

#endif
