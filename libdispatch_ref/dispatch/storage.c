#include "dispatch/storage.h"

#include "model/types.h"

#include <string.h>

enum { ZLIB_DEFAULT_LEVEL = 6, ZLIB_MAX_LEVEL = 9 };

#define HDF5_MAX_CHUNK_BYTES ((double)UINT32_MAX)
#define HDF5_STRING_BYTES 16

/* The first that is not a gap, if there is one. */
static const struct ncref_segment *first_segment(const struct ncref_var *var)
{
    for (size_t i = 0; i < var->segment_count; i++)
        if (var->segments[i].layout)
            return &var->segments[i];
    return &var->segments[0];
}

static unsigned deflate_level(const struct ncref_item *parameters)
{
    int64_t level = -1;
    ncref_json_to_int64(ncref_json_member(parameters, "level"), &level);
    return level < 0 || level > ZLIB_MAX_LEVEL ? ZLIB_DEFAULT_LEVEL : (unsigned)level;
}

static void note_filters(const struct ncref_pipeline *pipeline,
                         struct ncref_reported_storage *storage)
{
    for (size_t i = 0; i < ncref_pipeline_length(pipeline); i++) {
        const char *name = ncref_pipeline_name(pipeline, i);
        storage->has_shuffle |= strcmp(name, "shuffle") == 0;
        storage->has_fletcher32 |= strcmp(name, "fletcher32") == 0;
        if (strcmp(name, "zlib") == 0 || strcmp(name, "gzip") == 0) {
            storage->has_deflate = true;
            storage->deflate_level = deflate_level(ncref_pipeline_parameters(pipeline, i));
        }
    }
}

static bool is_one_fixed_chunk(const struct ncref_var *var)
{
    for (int axis = 0; axis < var->rank; axis++)
        if (var->dims[axis]->is_unlimited || var->shape[axis] == 0 ||
            var->segments[0].chunk[axis] < var->shape[axis])
            return false;
    return true;
}

static double chunk_bytes(const struct ncref_var *var, const size_t *chunk)
{
    double bytes = var->type == NC_STRING ? HDF5_STRING_BYTES : (double)ncref_type_size(var->type);
    for (int axis = 0; axis < var->rank; axis++)
        bytes *= (double)chunk[axis];
    return bytes;
}

/* netCDF-C refuses a chunk that is longer than a fixed dimension or larger than HDF5 allows. */
static void note_chunk(const struct ncref_var *var, const struct ncref_segment *segment,
                       size_t *chunk)
{
    for (int axis = 0; axis < var->rank; axis++) {
        uint64_t most = var->dims[axis]->is_unlimited ? UINT64_MAX : var->shape[axis];
        chunk[axis] = ncref_max(1, ncref_min(segment->chunk[axis], most));
    }
    for (int axis = 0; axis < var->rank; axis++)
        while (chunk[axis] > 1 && chunk_bytes(var, chunk) > HDF5_MAX_CHUNK_BYTES)
            chunk[axis] = ncref_ceil_div(chunk[axis], 2);
}

struct ncref_reported_storage ncref_reported_storage_of(const struct ncref_var *var)
{
    const struct ncref_segment *segment = first_segment(var);
    const struct ncref_layout *array = segment->layout;
    struct ncref_reported_storage storage = {.layout = NC_CONTIGUOUS,
                                             .endianness = NC_ENDIAN_NATIVE};
    int format = var->group->dataset->format;
    if (format != 0 && format != NC_FORMAT_NETCDF4 && format != NC_FORMAT_NETCDF4_CLASSIC)
        return storage;
    if (ncref_type_is_number(var->type))
        storage.endianness = array && array->dtype.big_endian ? NC_ENDIAN_BIG : NC_ENDIAN_LITTLE;
    if (var->is_compact)
        storage.layout = NC_COMPACT;
    if (var->rank == 0)
        return storage;

    /* nccopy fails on filtered strings, whose codecs only say how the text is laid out anyway. */
    bool is_filtered = var->type != NC_STRING && !var->is_compact && array && array->pipeline &&
                       ncref_pipeline_length(array->pipeline) > 0;
    if (is_filtered)
        note_filters(array->pipeline, &storage);
    if (format != 0 ? var->is_chunked : is_filtered || !is_one_fixed_chunk(var)) {
        storage.layout = NC_CHUNKED;
        note_chunk(var, segment, storage.chunk);
    }
    return storage;
}
