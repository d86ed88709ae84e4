/* The Zarr store that is being written: its documents, and which of its objects exist so far. An
 * object is a shard, or else a chunk. Nothing in output/ or destination/ knows where values come
 * from. */
#ifndef NCREF_WRITE_OUTPUT_OUTPUT_H
#define NCREF_WRITE_OUTPUT_OUTPUT_H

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

/* Both empty the documents, unless they fail. An array's values are netCDF's, unless it
 * `takes_elements` as they are stored. */
int ncref_output_add_group(struct ncref_output *output, struct ncref_documents *documents,
                           struct ncref_error *err);
int ncref_output_add_array(struct ncref_output *output, struct ncref_documents *documents,
                           bool takes_elements, struct ncref_output_array **array,
                           struct ncref_error *err);
/* After the last array: makes `written`. */
int ncref_output_seal(struct ncref_output *output, struct ncref_error *err);
void ncref_output_reset(struct ncref_output *output);

/* The documents of the group that holds the array, or null if that is the root. */
struct ncref_documents *ncref_output_group_of(const struct ncref_output *output,
                                              const struct ncref_output_array *array);

/* Adds to the attributes which objects each array has, so that readers notice a lost one. */
int ncref_output_record_written(const struct ncref_output *output, struct ncref_error *err);

static inline struct ncref_output_array *ncref_output_array_at(const struct ncref_output *output,
                                                               size_t i)
{
    return output->arrays.entries[i].value;
}

static inline bool ncref_output_is_written(const struct ncref_output_array *array, uint64_t object)
{
    return array->written[object / CHAR_BIT] >> object % CHAR_BIT & 1;
}

static inline void ncref_output_set_written(const struct ncref_output_array *array, uint64_t object)
{
    array->written[object / CHAR_BIT] |= (uint8_t)(1U << object % CHAR_BIT);
}

#endif
