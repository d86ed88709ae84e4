/* The Zarr store that is being written: its documents, and which of its objects exist so far. An
 * object is a shard, or else a chunk. Nothing in output/ or destination/ knows where values come
 * from. */
#ifndef NCREF_WRITE_OUTPUT_OUTPUT_H
#define NCREF_WRITE_OUTPUT_OUTPUT_H

#include "write/output/keys.h"
#include "write/output/region.h"
#include "write/zarr/documents.h"

#include <limits.h>

struct ncref_output_array {
    struct ncref_documents documents;
    /* Encoding and keys come from the documents, parsed by the very code that reads them. */
    struct ncref_layout *stored;
    size_t value_size; /* in memory, where text is a pointer */
    bool is_text;
    bool swaps; /* values in memory have another byte order than stored elements */
    uint64_t object_chunks[NCREF_MAX_RANK]; /* chunks in an object, along each axis */
    uint64_t object_grid[NCREF_MAX_RANK];
    uint64_t object_count;
    _Atomic uint8_t *written; /* its part of the output's */
};

/* Starts zeroed but for the format. */
struct ncref_output {
    int zarr_format;
    struct ncref_map groups;  /* paths to documents, parents first; none if the root is an array */
    struct ncref_map arrays;  /* paths to arrays */
    _Atomic uint8_t *written; /* a bit for each object that this run or an earlier one wrote */
    size_t written_bytes;
};

/* Both take the documents over, and only free them if `status`, that of their export, is a failure.
 * An array's values are netCDF's, unless it `takes_elements` as they are stored. */
int ncref_output_add_group(struct ncref_output *output, struct ncref_documents *documents,
                           int status, struct ncref_error *err);
int ncref_output_add_array(struct ncref_output *output, struct ncref_documents *documents,
                           int status, bool takes_elements, struct ncref_output_array **array,
                           struct ncref_error *err);
/* After the last array: makes `written`. */
int ncref_output_seal(struct ncref_output *output, struct ncref_error *err);
void ncref_output_reset(struct ncref_output *output);

/* The documents of the group that holds the array, or null if that is the root. */
struct ncref_documents *ncref_output_group_of(const struct ncref_output *output,
                                              const struct ncref_output_array *array);

/* Comes once, after the last object. Records which objects each array has, so that readers notice a
 * lost one, and hands over all documents by their keys, the root's first. Null without memory. */
struct ncref_item *ncref_output_documents(struct ncref_output *output);

/* The elements that a box of chunks holds. */
static inline struct ncref_region ncref_output_elements(const struct ncref_output_array *array,
                                                        const struct ncref_region *chunks)
{
    return ncref_region_part(ncref_region_whole(chunks->rank, array->stored->shape),
                             array->stored->chunk, chunks->first, chunks->end);
}

static inline bool ncref_output_is_written(const struct ncref_output_array *array, uint64_t object)
{
    return array->written[object / CHAR_BIT] >> object % CHAR_BIT & 1;
}

static inline void ncref_output_set_written(const struct ncref_output_array *array, uint64_t object)
{
    array->written[object / CHAR_BIT] |= (uint8_t)(1U << object % CHAR_BIT);
}

/* A chunk of nothing but the fill_value is left out: its bytes then stay zeroed. */
struct ncref_output_chunk {
    uint64_t number;
    uint64_t object; /* the number of its shard, or its own */
    struct ncref_block bytes;
};

/* Gives each chunk its bytes, on all cores. `values` are those of the box `elements` in C order,
 * which holds all that the array has of these chunks. */
int ncref_encode_chunks(const struct ncref_output_array *array, const struct ncref_region *elements,
                        const void *values, struct ncref_output_chunk *chunks, size_t count,
                        struct ncref_error *err);
/* The same for one whole chunk, on this thread, of elements in the stored byte order. */
int ncref_encode_elements(const struct ncref_output_array *array, const void *elements,
                          struct ncref_block *bytes, struct ncref_error *err);
/* Encodes a chunk that has one value throughout, or zeros if that is null. Not for text. */
int ncref_encode_constant(const struct ncref_output_array *array, const void *value,
                          struct ncref_block *bytes, struct ncref_error *err);

#endif
