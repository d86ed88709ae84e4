/* Copying a block's strings within a limit of memory. Their size shows only as they are decoded, so
 * they are read in small steps, and for fewer chunks at a time if they turn out long. */
#include "write/transfer/block.h"

#include "model/types.h"

#include <stdlib.h>

#define BYTES_PER_STRING 32 /* its pointer, and what malloc adds */
/* In memory as values, as encoded chunks, and as a shard of those. */
#define COPIES_OF_STRINGS 3
#define STEP_GROWTH 4
#define MOST_REMOTE_STEP_CHUNKS 64

/* The smallest box of elements that holds the chunks. */
static struct ncref_region enclose(const struct ncref_output_array *output,
                                   const struct ncref_output_chunk *chunks, size_t count)
{
    struct ncref_region box = {.rank = output->stored->rank};
    for (size_t i = 0; i < count; i++) {
        uint64_t at[NCREF_MAX_RANK];
        ncref_grid_position(box.rank, output->stored->grid, chunks[i].number, at);
        for (int axis = 0; axis < box.rank; axis++) {
            box.first[axis] = i > 0 ? ncref_min(at[axis], box.first[axis]) : at[axis];
            box.end[axis] = ncref_max(at[axis] + 1, box.end[axis]);
        }
    }
    return ncref_output_elements(output, &box);
}

/* Reads a part of `wanted` into its place among `strings`, and adds its size to *bytes. */
static int read_part(const struct ncref_copy_block *block, const struct ncref_region *wanted,
                     const struct ncref_region *part, char **strings, uint64_t *bytes,
                     struct ncref_error *err)
{
    char **read = calloc(ncref_region_size(part) + 1, sizeof *read);
    int status = read ? ncref_copy_read(block->reader, block->array, part, read, err)
                      : NCREF_FAIL_MEMORY(err);
    uint64_t at[NCREF_MAX_RANK];
    char **next = read;
    for (bool more = status == NC_NOERR && ncref_region_start(part, at); more;
         more = ncref_region_next(part, NULL, at)) {
        *bytes += BYTES_PER_STRING + (*next ? strlen(*next) : 0);
        strings[ncref_region_offset(wanted, at)] = *next++;
    }
    free(read);
    return status;
}

/* Reads a box of the source, and stops once its strings seem to take over `most_bytes`. *share is
 * the part of them that does fit, and stays as it is if all were read. */
static int read_box(const struct ncref_copy_block *block, struct ncref_region wanted,
                    double most_bytes, char **strings, double *share, struct ncref_error *err)
{
    const struct ncref_copy_limits *limits = block->blocking->limits;
    uint64_t most_chunks =
        limits->is_source_local ? 2 * limits->share.threads : MOST_REMOTE_STEP_CHUNKS;
    uint64_t chunk[NCREF_MAX_RANK] = {0};
    for (int axis = 0; axis < wanted.rank; axis++)
        chunk[axis] = ncref_max(block->array->main->chunk[axis], 1);
    struct ncref_region chunks = ncref_region_cells(wanted, chunk);
    uint64_t at[NCREF_MAX_RANK] = {0};
    uint64_t count = 0;
    uint64_t bytes = 0;
    ncref_region_start(&chunks, at);
    for (uint64_t step = 1;; step = ncref_min(step * STEP_GROWTH, most_chunks)) {
        /* The largest box of at most `step` chunks that goes on from `at` in C order. */
        uint64_t lengths[NCREF_MAX_RANK] = {0};
        uint64_t end[NCREF_MAX_RANK] = {0};
        uint64_t room = step;
        for (int axis = chunks.rank; axis-- > 0;) {
            lengths[axis] = ncref_min(room, chunks.end[axis] - at[axis]);
            end[axis] = at[axis] + lengths[axis];
            bool is_whole = lengths[axis] == chunks.end[axis] - chunks.first[axis];
            room = is_whole ? room / ncref_max(lengths[axis], 1) : 1;
        }
        struct ncref_region part = ncref_region_part(wanted, chunk, at, end);
        NCREF_TRY(read_part(block, &wanted, &part, strings, &bytes, err));
        count += ncref_region_size(&part);
        if (!ncref_region_next(&chunks, lengths, at))
            return NC_NOERR;
        double expected_bytes = (double)bytes / (double)count * (double)ncref_region_size(&wanted);
        if (expected_bytes > most_bytes) {
            *share = most_bytes / expected_bytes;
            return NC_NOERR;
        }
    }
}

int ncref_copy_strings(const struct ncref_copy_block *block, struct ncref_output_chunk *chunks,
                       size_t *count, struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    const double margin = 0.8;
    for (;;) {
        struct ncref_region elements = enclose(array->output, chunks, *count);
        char **strings = calloc(ncref_region_size(&elements) + 1, sizeof *strings);
        if (!strings)
            return NCREF_FAIL_MEMORY(err);
        uint64_t most_bytes =
            *count > 1 ? block->blocking->block_cost / COPIES_OF_STRINGS : UINT64_MAX;
        double share = 1;
        int status = read_box(block, ncref_region_moved(elements, array->slice.first),
                              (double)most_bytes, strings, &share, err);
        if (status == NC_NOERR && share >= 1)
            status = ncref_encode_chunks(array->output, &elements, strings, chunks, *count, err);
        ncref_values_free(strings, NC_STRING, ncref_region_size(&elements));
        if (status != NC_NOERR || share >= 1)
            return status;
        *count = ncref_max((size_t)((double)*count * share * margin), 1);
    }
}
