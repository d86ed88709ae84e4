#include "dispatch/storage.h"

#include "dispatch/draft.h"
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
    bool has_shuffle = false;
    struct ncref_reported_filter deflate = {0};
    for (size_t i = 0; i < ncref_pipeline_length(pipeline); i++) {
        const char *name = ncref_pipeline_name(pipeline, i);
        has_shuffle |= strcmp(name, "shuffle") == 0;
        storage->has_fletcher32 |= strcmp(name, "fletcher32") == 0;
        if (strcmp(name, "zlib") == 0 || strcmp(name, "gzip") == 0)
            deflate = (struct ncref_reported_filter){
                NCREF_HDF5_DEFLATE, 1, {deflate_level(ncref_pipeline_parameters(pipeline, i))}};
    }
    if (has_shuffle)
        storage->filters[storage->filter_count++].id = NCREF_HDF5_SHUFFLE;
    if (deflate.id != 0)
        storage->filters[storage->filter_count++] = deflate;
}

const struct ncref_reported_filter *
ncref_storage_filter(const struct ncref_reported_storage *storage, unsigned id)
{
    for (size_t i = 0; i < storage->filter_count; i++)
        if (storage->filters[i].id == id)
            return &storage->filters[i];
    return NULL;
}

static bool is_one_fixed_chunk(const struct ncref_var *var)
{
    for (int axis = 0; axis < var->rank; axis++)
        if (var->dims[axis]->is_unlimited || var->shape[axis] == 0 ||
            var->segments[0].chunk[axis] < var->shape[axis])
            return false;
    return true;
}

bool ncref_chunk_fits_hdf5(const struct ncref_var *var, const size_t *chunk)
{
    double bytes = var->type == NC_STRING ? HDF5_STRING_BYTES : (double)ncref_type_size(var->type);
    for (int axis = 0; axis < var->rank; axis++)
        bytes *= (double)chunk[axis];
    return bytes <= HDF5_MAX_CHUNK_BYTES;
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
        while (chunk[axis] > 1 && !ncref_chunk_fits_hdf5(var, chunk))
            chunk[axis] = ncref_ceil_div(chunk[axis], 2);
}

struct ncref_reported_storage ncref_reported_storage_of(const struct ncref_subject *subject)
{
    struct ncref_reported_storage storage = {.layout = NC_CONTIGUOUS,
                                             .endianness = NC_ENDIAN_NATIVE};
    if (ncref_file_is_netcdf3(subject->file))
        return storage;
    if (subject->file->draft)
        return ncref_draft_var_of(subject)->storage;

    const struct ncref_var *var = subject->var;
    const struct ncref_segment *segment = first_segment(var);
    const struct ncref_layout *array = segment->layout;
    int format = subject->file->dataset->format;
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
