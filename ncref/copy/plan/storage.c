/* How an array is stored in the destination: its chunks, shards, byte order and codecs. */
#include "copy/plan/planner.h"

#include "base/json_tree.h"

#include <stdlib.h>

/* An uncompressed netCDF variable has no chunks that anyone chose: it is one run of any size, or
 * one for each record. Outside these limits it gets chunks of the usual size. */
#define LEAST_PLAIN_CHUNK_BYTES (4 * NCREF_KIB)
#define MOST_PLAIN_CHUNK_BYTES (16 * NCREF_MIB)
#define USUAL_CHUNK_BYTES (4 * NCREF_MIB)

static const struct ncref_layout *array_of(const struct ncref_segment *segment)
{
    return segment->node ? segment->node->array : NULL;
}

static int find_main_segment(struct ncref_copy_array *array, struct ncref_error *err)
{
    const struct ncref_var *var = array->var;
    uint64_t most = 0;
    array->main = var->segments;
    for (size_t i = 0; i < var->segment_count; i++) {
        const struct ncref_layout *stored = array_of(&var->segments[i]);
        struct ncref_region part;
        if (!stored || !ncref_copy_segment_part(array, &var->segments[i], &part))
            continue;
        if (stored->unreadable)
            return NCREF_FAIL(err, stored->unreadable->code, "%s; leave it out with --drop",
                              stored->unreadable->text);
        if (stored->dtype.kind == NCREF_KIND_VLEN &&
            strcmp(ncref_pipeline_name(stored->pipeline, 0), "vlen-bytes") == 0)
            return NCREF_FAIL(err, NCREF_EUNKNOWN,
                              "its elements are bytes of any length, which cannot be copied; "
                              "leave it out with --drop");
        if (ncref_region_size(&part) > most) {
            most = ncref_region_size(&part);
            array->main = &var->segments[i];
        }
    }
    return NC_NOERR;
}

static bool passes(const struct ncref_copy_array *array, const struct ncref_segment *segment,
                   const struct ncref_copy_codec *wanted)
{
    const struct ncref_layout *stored = array_of(segment);
    if (!stored || stored->is_transposed || stored->rank != array->rank ||
        (segment->translation && !array->is_view) || array->var->type == NC_STRING ||
        (stored->dtype.size > 1 && stored->dtype.big_endian != array->big_endian) ||
        !ncref_copy_codec_fits(&array->codec, wanted, stored))
        return false;
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t chunk = array->chunk[axis];
        uint64_t start = axis == array->var->segment_axis ? segment->start : 0;
        if (stored->chunk[axis] != chunk || start % chunk != array->taken.first[axis] % chunk)
            return false;
    }
    return true;
}

static void resize_plain_chunks(struct ncref_copy_array *array)
{
    uint64_t bytes = ncref_volume(array->rank, array->chunk, array->element_size);
    bool is_record = array->rank > 0 && array->chunk[0] == 1;
    for (int axis = 1; axis < array->rank; axis++)
        is_record &= array->chunk[axis] >= array->shape[axis];
    if (bytes <= MOST_PLAIN_CHUNK_BYTES && (bytes >= LEAST_PLAIN_CHUNK_BYTES || !is_record))
        return;
    uint64_t room = ncref_max(USUAL_CHUNK_BYTES / array->element_size, 1);
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        uint64_t length = ncref_max(array->shape[axis], 1);
        array->chunk[axis] = ncref_ceil_div(length, ncref_ceil_div(length, room));
        room = ncref_max(room / length, 1);
    }
}

/* The length that an option gives an axis, or 0. */
static uint64_t length_given(struct ncref_axis_options *options,
                             const struct ncref_copy_array *array, int axis)
{
    const struct ncref_axis_option *given =
        ncref_axis_options_find(options, array->dim_names[axis], axis, array->rank);
    if (!given && !array->is_view && array->var->rank > axis) /* a name that netCDF made up */
        given = ncref_axis_options_find(options, array->var->dims[axis]->name, axis, array->rank);
    return given ? given->value : 0;
}

/* Chunks that overhang the array stay so only if that spares decoding them. */
static void choose_chunks(struct ncref_copy_options *options, struct ncref_copy_array *array,
                          bool is_mirrored)
{
    const struct ncref_layout *stored = array_of(array->main);
    for (int axis = 0; axis < array->rank; axis++)
        array->chunk[axis] = ncref_max(array->main->chunk[axis], 1);
    if (!is_mirrored &&
        (!stored || !stored->pipeline || ncref_pipeline_length(stored->pipeline) == 0))
        resize_plain_chunks(array);
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t given = length_given(&options->chunks, array, axis);
        if (given > 0 && given != array->chunk[axis])
            array->chunk[axis] = ncref_min(given, ncref_max(array->shape[axis], 1));
    }
    array->big_endian = stored && stored->dtype.big_endian;
    if (is_mirrored || passes(array, array->main, &options->codec))
        return;
    array->big_endian = false;
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] > 0)
            array->chunk[axis] = ncref_min(array->chunk[axis], array->shape[axis]);
}

static void choose_shards(struct ncref_copy_options *options, struct ncref_copy_array *array)
{
    const struct ncref_layout *stored = array_of(array->main);
    bool has_shards = stored && stored->sharding && stored->rank == array->rank;
    array->is_sharded =
        options->zarr_format == 3 && array->rank > 0 && (options->shards.count > 0 || has_shards);
    for (int axis = 0; axis < array->rank; axis++) {
        uint64_t chunk = array->chunk[axis];
        uint64_t grid = ncref_ceil_div(array->shape[axis], chunk);
        uint64_t given = length_given(&options->shards, array, axis);
        uint64_t chunks = 1;
        if (given > 0)
            chunks = ncref_min(ncref_ceil_div(given, chunk), ncref_max(grid, 1));
        else if (array->is_sharded && has_shards)
            chunks = ncref_ceil_div(stored->sharding->chunks_per_shard[axis] * stored->chunk[axis],
                                    chunk);
        array->object_chunks[axis] = chunks;
        array->object_grid[axis] = ncref_ceil_div(grid, chunks);
    }
}

static struct ncref_item *list_of(struct ncref_item *item)
{
    return ncref_json_pushed(ncref_json_new_array(), item);
}

static struct ncref_item *in_shards(const struct ncref_copy_array *array, struct ncref_item *codecs)
{
    struct ncref_item *chunk = ncref_json_new_array();
    for (int axis = 0; axis < array->rank; axis++)
        chunk = ncref_json_pushed(chunk, ncref_json_new_uint64(array->chunk[axis]));
    struct ncref_item *index_codecs =
        ncref_json_pushed(list_of(ncref_export_bytes_codec(false, false)),
                          ncref_json_pair("name", ncref_json_new_string("crc32c")));
    struct ncref_item *sharding =
        ncref_json_with(ncref_json_pair("chunk_shape", chunk), "codecs", codecs);
    sharding = ncref_json_with(sharding, "index_codecs", index_codecs);
    sharding = ncref_json_with(sharding, "index_location", ncref_json_new_string("end"));
    return list_of(ncref_export_extension("sharding_indexed", sharding));
}

static struct ncref_item *describe_codecs(const struct ncref_copy_array *array, int zarr_format)
{
    bool is_text = array->var->type == NC_STRING;
    struct ncref_item *codecs = zarr_format == 2
                                    ? ncref_json_new_array()
                                    : list_of(ncref_export_bytes_codec(is_text, array->big_endian));
    codecs = ncref_copy_codec_describe(&array->codec, zarr_format,
                                       is_text ? 1 : array->element_size, codecs);
    return array->is_sharded ? in_shards(array, codecs) : codecs;
}

/* In v2 a fill value is also a mask to xarray, so absent chunks get none of their own. */
static int export(struct ncref_copy_array *array, const struct ncref_var *described,
                  int zarr_format, struct ncref_error *err)
{
    uint64_t object[NCREF_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        object[axis] = array->chunk[axis] * array->object_chunks[axis];
    union ncref_value absent;
    NCREF_TRY(ncref_segment_absent(array->var, array->main, &absent, err));
    struct ncref_item *codecs = describe_codecs(array, zarr_format);
    if (!codecs)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_item *compressor = zarr_format == 2 && ncref_copy_codec_compresses(&array->codec)
                                        ? ncref_json_take_at(codecs, ncref_json_count(codecs) - 1)
                                        : NULL;
    struct ncref_zarr_layout layout = {.zarr_format = zarr_format,
                                       .chunk = object,
                                       .big_endian = array->big_endian,
                                       .codecs = codecs,
                                       .compressor = compressor,
                                       .absent = zarr_format == 3 ? &absent : NULL};
    int status = ncref_export_var(described, &layout, &array->documents, err);
    ncref_json_free(compressor);
    ncref_json_free(codecs);
    return status;
}

int ncref_plan_storage(struct ncref_planner *planner, struct ncref_copy_array *array,
                       const struct ncref_var *described, bool is_mirrored)
{
    struct ncref_copy_options *options = planner->options;
    const struct ncref_var *var = array->var;
    array->taken.rank = array->rank;
    for (int axis = 0; axis < array->rank; axis++)
        array->shape[axis] = array->taken.end[axis] - array->taken.first[axis];
    NCREF_TRY(find_main_segment(array, planner->err));
    array->codec =
        ncref_copy_codec_choose(&options->codec, array_of(array->main), options->zarr_format);
    choose_chunks(options, array, is_mirrored);
    choose_shards(options, array);
    array->passes = calloc(var->segment_count, sizeof *array->passes);
    if (!array->passes)
        return NCREF_FAIL_MEMORY(planner->err);
    for (size_t i = 0; i < var->segment_count; i++)
        array->passes[i] = passes(array, &var->segments[i], &options->codec);
    return export(array, described, options->zarr_format, planner->err);
}
