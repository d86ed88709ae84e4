/* The chunk grid "rectilinear", whose chunks or shards may differ in length along each axis. */
#include "sources/zarr/array/parts.h"

#include <stdlib.h>

static bool read_length(const struct ncref_item *item, uint64_t *length)
{
    return ncref_json_to_uint64(item, length) && *length > 0 && *length <= INT64_MAX;
}

/* An axis is one length for all its chunks, or a list of lengths and [length, count] pairs. */
static int read_axis(const struct ncref_item *list, uint64_t end,
                     struct ncref_rectilinear_axis *axis, struct ncref_error *err)
{
    uint64_t length = 0;
    if (read_length(list, &length))
        return ncref_rectilinear_add(axis, length, UINT64_MAX, end, err);
    for (const struct ncref_item *item = ncref_json_is_array(list) ? list->first : list; item;
         item = item->next) {
        uint64_t count = 1;
        bool is_pair = ncref_json_is_array(item) && !ncref_json_at(item, 2) &&
                       read_length(ncref_json_at(item, 1), &count);
        if (!read_length(is_pair ? item->first : item, &length))
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "\"chunk_shapes\" holds something that is neither a length nor a "
                              "pair of a length and a count");
        NCREF_TRY(ncref_rectilinear_add(axis, length, count, end, err));
    }
    return axis->end >= end
               ? NC_NOERR
               : NCREF_FAIL(err, NCREF_EBROKEN, "\"chunk_shapes\" does not cover the shape");
}

int ncref_array_read_rectilinear(struct ncref_layout *array, const struct ncref_item *grid,
                                 uint64_t *longest, struct ncref_error *err)
{
    const struct ncref_item *shapes =
        ncref_json_member(ncref_extension_configuration(grid), "chunk_shapes");
    if (!(array->rectilinear = calloc(1, sizeof *array->rectilinear)))
        return NCREF_FAIL_MEMORY(err);
    bool is_regular = true;
    const struct ncref_item *list = ncref_json_is_array(shapes) ? shapes->first : NULL;
    int rank = 0;
    for (; list && rank < array->rank; list = list->next, rank++) {
        struct ncref_rectilinear_axis *axis = &array->rectilinear->axes[rank];
        NCREF_TRY(read_axis(list, array->shape[rank], axis, err));
        longest[rank] = ncref_max(axis->longest, 1);
        is_regular &= axis->run_count <= 1;
    }
    if (list || rank < array->rank)
        return NCREF_FAIL(err, NCREF_EBROKEN, "\"chunk_shapes\" must have an entry for each axis");
    if (is_regular) {
        ncref_rectilinear_free(array->rectilinear);
        array->rectilinear = NULL;
    }
    return NC_NOERR;
}

bool ncref_grid_is_rectilinear(const struct ncref_item *grid)
{
    const char *kind = ncref_json_member_text(ncref_extension_configuration(grid), "kind");
    return strcmp(ncref_extension_name(grid), "rectilinear") == 0 && kind &&
           strcmp(kind, "inline") == 0;
}

bool ncref_array_divide_shards(struct ncref_layout *array, int axis, uint64_t chunk)
{
    struct ncref_rectilinear *shards = array->sharding->rectilinear;
    struct ncref_rectilinear_axis *along = shards ? &shards->axes[axis] : NULL;
    bool divides = array->chunk[axis] % chunk == 0 || array->shape[axis] == 0;
    array->sharding->chunks_per_shard[axis] = ncref_ceil_div(array->chunk[axis], chunk);
    for (size_t i = 0; along && i < along->run_count; i++) {
        divides &= along->runs[i].length % chunk == 0;
        along->runs[i].start /= chunk;
        along->runs[i].length /= chunk;
    }
    return divides;
}
