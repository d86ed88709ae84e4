#include "write/source/strings.h"

#include <stdlib.h>

#define BYTES_PER_STRING 32 /* its pointer, and what malloc adds */
#define STEP_GROWTH 4

void ncref_copy_strings_free(struct ncref_copy_block *block)
{
    char **strings = (char **)block->values.data;
    for (size_t i = 0; i < block->values.size / sizeof *strings; i++)
        free(strings[i]);
    ncref_block_reset(&block->values);
}

/* The smallest box of elements that holds the chunks. */
static void enclose(const struct ncref_layout *layout, const struct ncref_output_chunk *chunks,
                    size_t count, struct ncref_region *elements)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t first[NCREF_MAX_RANK];
        ncref_chunk_start(layout, chunks[i].number, first);
        for (int axis = 0; axis < layout->rank; axis++) {
            uint64_t end = ncref_min(first[axis] + layout->chunk[axis], layout->shape[axis]);
            elements->first[axis] = ncref_min(first[axis], i ? elements->first[axis] : UINT64_MAX);
            elements->end[axis] = ncref_max(end, i ? elements->end[axis] : 0);
        }
    }
}

/* The lengths of the largest box of at most `most` cells that goes on from `at` in C order. */
static void choose_step(const struct ncref_region *cells, const uint64_t *at, uint64_t most,
                        uint64_t *lengths)
{
    for (int axis = cells->rank; axis-- > 0;) {
        lengths[axis] = ncref_min(most, cells->end[axis] - at[axis]);
        bool is_whole = lengths[axis] == cells->end[axis] - cells->first[axis];
        most = is_whole ? most / lengths[axis] : 1;
    }
}

struct reading {
    const struct ncref_copy_block *block;
    struct ncref_region wanted; /* the block's elements, by their positions in the source */
    uint64_t cell[NCREF_MAX_RANK];
    ptrdiff_t map[NCREF_MAX_RANK];
    uint64_t strings, bytes; /* so far */
};

static int read_step(struct reading *reading, const uint64_t *at, const uint64_t *lengths,
                     struct ncref_error *err)
{
    const struct ncref_region *wanted = &reading->wanted;
    struct ncref_region box = {.rank = wanted->rank};
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    char **strings = (char **)reading->block->values.data;
    for (int axis = 0; axis < box.rank; axis++) {
        uint64_t cell = reading->cell[axis];
        start[axis] = ncref_max(at[axis] * cell, wanted->first[axis]);
        count[axis] = ncref_min((at[axis] + lengths[axis]) * cell, wanted->end[axis]) - start[axis];
        box.end[axis] = count[axis];
        strings += (start[axis] - wanted->first[axis]) * (size_t)reading->map[axis];
    }
    NCREF_TRY(ncref_read(reading->block->reader->engine, reading->block->array->var,
                         &(struct ncref_slab){start, count, NULL, reading->map}, NC_STRING, strings,
                         err));
    uint64_t each[NCREF_MAX_RANK];
    for (bool more = ncref_region_start(&box, each); more;
         more = ncref_region_next(&box, NULL, each), reading->strings++) {
        size_t offset = 0;
        for (int axis = 0; axis < box.rank; axis++)
            offset += each[axis] * (size_t)reading->map[axis];
        reading->bytes += BYTES_PER_STRING + (strings[offset] ? strlen(strings[offset]) : 0);
    }
    return NC_NOERR;
}

/* Stops once the strings seem not to fit, unless `must_fit` is false. *share is the part of them
 * that does fit, or 1 if all were read. */
static int read_elements(struct ncref_copy_block *block, bool must_fit, double *share,
                         struct ncref_error *err)
{
    const struct ncref_copy_array *array = block->array;
    struct reading reading = {.block = block,
                              .wanted = ncref_region_moved(block->elements, array->taken.first)};
    struct ncref_region cells = {.rank = reading.wanted.rank};
    size_t total = 1;
    for (int axis = reading.wanted.rank; axis-- > 0;) {
        reading.cell[axis] = ncref_max(array->main->chunk[axis], 1);
        cells.first[axis] = reading.wanted.first[axis] / reading.cell[axis];
        cells.end[axis] = ncref_ceil_div(reading.wanted.end[axis], reading.cell[axis]);
        reading.map[axis] = (ptrdiff_t)total;
        total *= block->elements.end[axis] - block->elements.first[axis];
    }
    NCREF_TRY(ncref_block_resize(&block->values, total * sizeof(char *), err));
    memset(block->values.data, 0, block->values.size);

    uint64_t at[NCREF_MAX_RANK] = {0};
    uint64_t lengths[NCREF_MAX_RANK] = {0};
    uint64_t most = 1;
    *share = 1;
    for (bool more = ncref_region_start(&cells, at); more;) {
        choose_step(&cells, at, most, lengths);
        NCREF_TRY(read_step(&reading, at, lengths, err));
        more = ncref_region_next(&cells, lengths, at);
        double expected_bytes = (double)reading.bytes / (double)reading.strings * (double)total;
        if (more && must_fit && expected_bytes > (double)block->blocking->string_bytes) {
            *share = (double)block->blocking->string_bytes / expected_bytes;
            break;
        }
        most = ncref_min(most * STEP_GROWTH, block->blocking->string_step);
    }
    return NC_NOERR;
}

int ncref_copy_strings_read(struct ncref_copy_block *block, const struct ncref_output_chunk *chunks,
                            size_t *count, struct ncref_error *err)
{
    const double margin = 0.8;
    for (;;) {
        double share = 1;
        ncref_copy_strings_free(block);
        enclose(block->array->output->stored, chunks, *count, &block->elements);
        NCREF_TRY(read_elements(block, *count > 1, &share, err));
        if (share >= 1)
            return NC_NOERR;
        *count = ncref_max((size_t)((double)*count * share * margin), 1);
    }
}
