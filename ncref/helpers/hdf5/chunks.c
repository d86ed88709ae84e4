/* Lists a data set's chunks in time that is linear in its grid or, where that is nearly empty, does
 * not depend on it. */
#include "helpers/hdf5/layout.h"

#include "base/grid.h"

#include <inttypes.h>
#include <stdlib.h>

/* Asking for the n-th chunk walks n entries, each this many times cheaper than one look-up. */
#define STEPS_PER_LOOK_UP 256
#define MOST_LOOK_UPS ((uint64_t)1 << 28)

static int look_up(struct ncref_hdf5_var *var, const hsize_t *start, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = var->dataset;
    struct ncref_file_var *storage = &var->storage;
    struct ncref_file_chunk chunk = {0};
    if (!ncref_hdf5_find_chunk(dataset->id, start, &chunk.range, &chunk.skipped))
        return ncref_hdf5_check_reads(err);
    for (int axis = 0; axis < dataset->rank; axis++) {
        uint64_t length = storage->chunk[axis];
        if (start[axis] >= dataset->extent[axis])
            return NC_NOERR;
        chunk.number =
            chunk.number * ncref_ceil_div(storage->var->shape[axis], length) + start[axis] / length;
        if (var->has_unfiltered_edges && dataset->extent[axis] - start[axis] < length)
            chunk.skipped = UINT32_MAX;
    }
    return ncref_file_var_add(storage, chunk, err);
}

static int list_by_position(struct ncref_hdf5_var *var, const uint64_t *grid, uint64_t count,
                            struct ncref_error *err)
{
    struct ncref_file_var *storage = &var->storage;
    int rank = var->dataset->rank;
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint64_t look_ups = 0;
    storage->chunk_count = 0;
    do {
        if (++look_ups > MOST_LOOK_UPS)
            return NCREF_FAIL(err, NCREF_EUNFIT, "its grid has more than 2^28 chunks");
        hsize_t start[H5S_MAX_RANK] = {0};
        for (int axis = 0; axis < rank; axis++)
            start[axis] = index[axis] * storage->chunk[axis];
        NCREF_TRY(look_up(var, start, err));
    } while (storage->chunk_count < count && ncref_index_next(index, grid, rank));
    return NC_NOERR;
}

static int by_number(const void *a, const void *b)
{
    const struct ncref_file_chunk *left = a;
    const struct ncref_file_chunk *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

/* Some releases misplace chunks here, so each is looked up too, and one found twice ends the list.
 */
static int list_by_index(struct ncref_hdf5_var *var, uint64_t count, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = var->dataset;
    struct ncref_file_var *storage = &var->storage;
    for (uint64_t i = 0; i < count; i++) {
        hsize_t start[H5S_MAX_RANK] = {0};
        NCREF_HDF5_TRY(H5Dget_chunk_info(dataset->id, dataset->space, i, start, NULL, NULL, NULL));
        NCREF_TRY(look_up(var, start, err));
    }
    if (storage->chunk_count > 1)
        qsort(storage->chunks, storage->chunk_count, sizeof *storage->chunks, by_number);
    for (size_t i = 1; i < storage->chunk_count; i++)
        if (storage->chunks[i].number == storage->chunks[i - 1].number)
            storage->chunk_count = i;
    return NC_NOERR;
}

int ncref_hdf5_list_chunks(struct ncref_hdf5_var *var, struct ncref_error *err)
{
    const struct ncref_hdf5_dataset *dataset = var->dataset;
    struct ncref_file_var *storage = &var->storage;
    unsigned options = 0;
    NCREF_HDF5_TRY(H5Pget_chunk_opts(var->properties, &options));
    var->has_unfiltered_edges = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) != 0;
    uint64_t count = 0;
    NCREF_TRY(ncref_hdf5_count_chunks(dataset->id, dataset->space, dataset->rank, &count, err));

    uint64_t grid[NCREF_MAX_RANK] = {0};
    double positions = 1;
    for (int axis = 0; axis < dataset->rank; axis++) {
        grid[axis] = ncref_ceil_div(dataset->extent[axis], storage->chunk[axis]);
        positions *= (double)grid[axis];
    }
    if (positions == 0)
        return NC_NOERR;
    if ((double)count * ((double)count / STEPS_PER_LOOK_UP + 4) < positions)
        NCREF_TRY(list_by_index(var, count, err));
    if (storage->chunk_count < count)
        NCREF_TRY(list_by_position(var, grid, count, err));
    if (storage->chunk_count < count)
        return NCREF_FAIL(err, NC_EHDFERR,
                          "its chunk index is damaged: %zu of %" PRIu64 " chunks can be found",
                          storage->chunk_count, count);
    return NC_NOERR;
}
