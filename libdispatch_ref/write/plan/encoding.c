/* Chooses an array's chunks, shards, byte order and codecs. */
#include "write/plan/steps.h"

#include "model/types.h"

#include <stdlib.h>

/* An uncompressed netCDF variable has no chunks that anyone chose: it is one run of any size, or
 * one for each record. Outside these limits it gets chunks of the usual size. */
#define LEAST_PLAIN_CHUNK_BYTES (4 * NCREF_KIB)
#define MOST_PLAIN_CHUNK_BYTES (16 * NCREF_MIB)
#define USUAL_CHUNK_BYTES (4 * NCREF_MIB)

bool ncref_copy_segment_part(const struct ncref_copy_array *array,
                             const struct ncref_segment *segment, struct ncref_region *part)
{
    *part = array->slice;
    if (part->rank == 0)
        return true;
    int axis = array->segment_axis;
    uint64_t first = ncref_max(part->first[axis], segment->start);
    uint64_t end = ncref_min(part->end[axis], segment->start + segment->shape[axis]);
    part->first[axis] = first - segment->start;
    part->end[axis] = ncref_max(end, first) - segment->start;
    return ncref_region_size(part) > 0;
}

static int check_copyable(const struct ncref_layout *layout, struct ncref_error *err)
{
    const char *reason = NULL;
    if (layout->unreadable)
        reason = layout->unreadable->text;
    else if (layout->dtype.kind != NCREF_KIND_VLEN && layout->dtype.size == 0)
        reason = "its elements have no size";
    else if (layout->dtype.kind == NCREF_KIND_VLEN &&
             strcmp(ncref_pipeline_name(layout->pipeline, 0), "vlen-bytes") == 0)
        reason = "its elements are bytes of any length, which cannot be copied";
    int code = layout->unreadable ? layout->unreadable->code : NCREF_EUNKNOWN;
    return reason ? NCREF_FAIL(err, code, "%s; leave it out with --drop", reason) : NC_NOERR;
}

static int find_main_segment(const struct ncref_encoding *encoding, struct ncref_error *err)
{
    struct ncref_copy_array *array = encoding->array;
    uint64_t most = 0;
    array->main = array->segments;
    for (size_t i = 0; i < array->segment_count; i++) {
        const struct ncref_segment *segment = &array->segments[i];
        struct ncref_region part;
        bool is_read = ncref_copy_segment_part(array, segment, &part);
        if (!segment->layout || (!is_read && !encoding->keeps_layout))
            continue;
        NCREF_TRY(check_copyable(segment->layout, err));
        if (ncref_region_size(&part) > most) {
            most = ncref_region_size(&part);
            array->main = segment;
        }
    }
    return NC_NOERR;
}

static bool passes_through(const struct ncref_encoding *encoding,
                           const struct ncref_segment *segment)
{
    const struct ncref_copy_array *array = encoding->array;
    const struct ncref_layout *layout = segment->layout;
    if (!layout || layout->is_transposed || layout->rank != array->slice.rank ||
        segment->translation || encoding->is_text ||
        (layout->dtype.size > 1 && layout->dtype.big_endian != encoding->zarr.big_endian) ||
        !ncref_copy_codec_fits(&encoding->codec, &encoding->options->codec, layout))
        return false;
    for (int axis = 0; axis < layout->rank; axis++) {
        uint64_t chunk = encoding->chunk[axis];
        uint64_t start = ncref_copy_segment_start(array, segment, axis);
        if (layout->chunk[axis] != chunk || start % chunk != array->slice.first[axis] % chunk)
            return false;
    }
    return true;
}

static void resize_plain_chunks(struct ncref_encoding *encoding, int rank)
{
    uint64_t bytes = ncref_volume(rank, encoding->chunk, encoding->element_size);
    bool is_record = rank > 0 && encoding->chunk[0] == 1;
    for (int axis = 1; axis < rank; axis++)
        is_record &= encoding->chunk[axis] >= encoding->shape[axis];
    if (bytes <= MOST_PLAIN_CHUNK_BYTES && (bytes >= LEAST_PLAIN_CHUNK_BYTES || !is_record))
        return;
    uint64_t room = ncref_max(USUAL_CHUNK_BYTES / encoding->element_size, 1);
    for (int axis = rank - 1; axis >= 0; axis--) {
        uint64_t length = ncref_max(encoding->shape[axis], 1);
        encoding->chunk[axis] = ncref_ceil_div(length, ncref_ceil_div(length, room));
        room = ncref_max(room / length, 1);
    }
}

/* The length that an option gives an axis, or 0. */
static uint64_t length_given(const struct ncref_encoding *encoding,
                             struct ncref_axis_options *options, int axis)
{
    const struct ncref_copy_array *array = encoding->array;
    int rank = array->slice.rank;
    const struct ncref_axis_option *given =
        ncref_axis_options_find(options, encoding->dim_names[axis], axis, rank);
    if (!given && !array->takes_elements) /* by a name that netCDF made up */
        given = ncref_axis_options_find(options, array->var->dims[axis]->name, axis, rank);
    return given ? given->value : 0;
}

/* Chunks that overhang the array stay so only if that spares decoding them. */
static void choose_chunks(struct ncref_encoding *encoding, const struct ncref_segment *segment,
                          int rank)
{
    const struct ncref_layout *layout = segment->layout;
    for (int axis = 0; axis < rank; axis++)
        encoding->chunk[axis] = ncref_max(segment->chunk[axis], 1);
    if (!encoding->keeps_layout &&
        (!layout || !layout->pipeline || ncref_pipeline_length(layout->pipeline) == 0))
        resize_plain_chunks(encoding, rank);
    for (int axis = 0; axis < rank; axis++) {
        uint64_t given = length_given(encoding, &encoding->options->chunks, axis);
        if (given > 0 && given != encoding->chunk[axis])
            encoding->chunk[axis] = ncref_min(given, ncref_max(encoding->shape[axis], 1));
    }
    encoding->zarr.big_endian = layout && layout->dtype.big_endian;
    if (encoding->keeps_layout || passes_through(encoding, segment))
        return;
    encoding->zarr.big_endian = false;
    for (int axis = 0; axis < rank; axis++)
        if (encoding->shape[axis] > 0)
            encoding->chunk[axis] = ncref_min(encoding->chunk[axis], encoding->shape[axis]);
}

static void choose_shards(struct ncref_encoding *encoding, const struct ncref_segment *segment,
                          int rank)
{
    const struct ncref_layout *layout = segment->layout;
    struct ncref_plan_options *options = encoding->options;
    bool has_shards = layout && layout->sharding && layout->rank == rank;
    encoding->is_sharded =
        options->zarr_format == 3 && rank > 0 && (options->shards.count > 0 || has_shards);
    for (int axis = 0; axis < rank; axis++) {
        uint64_t chunk = encoding->chunk[axis];
        uint64_t grid = ncref_ceil_div(encoding->shape[axis], chunk);
        uint64_t given = length_given(encoding, &options->shards, axis);
        uint64_t chunks = 1;
        if (given > 0)
            chunks = ncref_min(ncref_ceil_div(given, chunk), ncref_max(grid, 1));
        else if (encoding->is_sharded && has_shards)
            chunks = ncref_ceil_div(layout->sharding->chunks_per_shard[axis] * layout->chunk[axis],
                                    chunk);
        encoding->object[axis] = chunks * chunk;
    }
}

static struct ncref_item *list_of(struct ncref_item *item)
{
    return ncref_json_pushed(ncref_json_new_array(), item);
}

static struct ncref_item *in_shards(const uint64_t *lengths, int rank, struct ncref_item *codecs)
{
    struct ncref_item *index_codecs =
        ncref_json_pushed(list_of(ncref_export_bytes_codec(false, false)),
                          ncref_json_pair("name", ncref_json_new_string("crc32c")));
    struct ncref_item *sharding = ncref_json_with(
        ncref_json_pair("chunk_shape", ncref_export_lengths(lengths, rank, 1)), "codecs", codecs);
    sharding = ncref_json_with(sharding, "index_codecs", index_codecs);
    sharding = ncref_json_with(sharding, "index_location", ncref_json_new_string("end"));
    return list_of(ncref_export_extension("sharding_indexed", sharding));
}

/* Null without memory. */
static struct ncref_item *describe_codecs(const struct ncref_encoding *encoding, int rank)
{
    int zarr_format = encoding->zarr.zarr_format;
    struct ncref_item *codecs =
        zarr_format == 2
            ? ncref_json_new_array()
            : list_of(ncref_export_bytes_codec(encoding->is_text, encoding->zarr.big_endian));
    codecs = ncref_copy_codec_describe(&encoding->codec, zarr_format,
                                       encoding->is_text ? 1 : encoding->element_size, codecs);
    return encoding->is_sharded ? in_shards(encoding->chunk, rank, codecs) : codecs;
}

int ncref_encoding_choose(struct ncref_encoding *encoding, struct ncref_error *err)
{
    struct ncref_copy_array *array = encoding->array;
    const struct ncref_plan_options *options = encoding->options;
    NCREF_TRY(find_main_segment(encoding, err));
    for (int axis = 0; axis < array->slice.rank; axis++)
        encoding->shape[axis] = array->slice.end[axis] - array->slice.first[axis];
    encoding->is_text = !array->takes_elements && array->var->type == NC_STRING;
    encoding->element_size =
        array->takes_elements ? array->main->layout->dtype.size : ncref_type_size(array->var->type);
    if (!array->takes_elements)
        NCREF_TRY(ncref_segment_absent(array->var, array->main, &encoding->absent, err));
    /* In v2 a fill value is also a mask to xarray, so absent chunks get none of their own. */
    encoding->zarr =
        (struct ncref_zarr_layout){.zarr_format = options->zarr_format,
                                   .chunk = encoding->object,
                                   .shape = encoding->shape,
                                   .absent = options->zarr_format == 3 ? &encoding->absent : NULL};
    encoding->codec =
        ncref_copy_codec_choose(&options->codec, array->main->layout, options->zarr_format);
    choose_chunks(encoding, array->main, array->slice.rank);
    choose_shards(encoding, array->main, array->slice.rank);
    encoding->zarr.codecs = encoding->codecs = describe_codecs(encoding, array->slice.rank);
    encoding->zarr.has_compressor = ncref_copy_codec_compresses(&encoding->codec);
    array->passes_through = calloc(array->segment_count, sizeof *array->passes_through);
    if (!array->passes_through || !encoding->codecs)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < array->segment_count; i++)
        array->passes_through[i] = passes_through(encoding, &array->segments[i]);
    return NC_NOERR;
}
