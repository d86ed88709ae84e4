/* Chooses an array's chunks, shards, byte order and codecs. */
#include "write/plan/plan.h"

#include "base/block.h"
#include "model/names.h"
#include "model/types.h"
#include "sources/zarr/annotations.h"
#include "sources/zarr/import/importer.h"

#include <inttypes.h>
#include <stdlib.h>

/* An uncompressed netCDF variable has no chunks that anyone chose: it is one run of any size, or
 * one for each record. Outside these limits it gets chunks of the usual size. */
#define LEAST_PLAIN_CHUNK_BYTES (4 * NCREF_KIB)
#define MOST_PLAIN_CHUNK_BYTES (16 * NCREF_MIB)
#define USUAL_CHUNK_BYTES (4 * NCREF_MIB)

struct encoding {
    struct ncref_copy_array *array;
    struct ncref_plan_options *options;
    /* Of a plain Zarr store, or null. Somebody chose its byte order and chunks, so they stay even
     * if they are awkward. */
    const struct ncref_node *node;
    bool has_filters; /* though the source has no layout that shows them */

    uint64_t shape[NCREF_MAX_RANK];
    uint64_t chunk[NCREF_MAX_RANK];
    uint64_t shard[NCREF_MAX_RANK];
    size_t element_size;
    bool is_text;
    struct ncref_copy_codec codec;
    union ncref_value absent;
    struct ncref_zarr_layout zarr; /* all that, as the exporter takes it */
};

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

static int find_main_segment(const struct encoding *encoding, struct ncref_error *err)
{
    struct ncref_copy_array *array = encoding->array;
    uint64_t most = 0;
    array->main = array->segments;
    for (size_t i = 0; i < array->segment_count; i++) {
        const struct ncref_segment *segment = &array->segments[i];
        struct ncref_region part;
        bool is_read = ncref_copy_segment_part(array, segment, &part);
        if (!segment->layout || (!is_read && !encoding->node))
            continue;
        NCREF_TRY(check_copyable(segment->layout, err));
        if (ncref_region_size(&part) > most) {
            most = ncref_region_size(&part);
            array->main = segment;
        }
    }
    return NC_NOERR;
}

static bool passes_through(const struct encoding *encoding, const struct ncref_segment *segment,
                           int rank)
{
    const struct ncref_copy_array *array = encoding->array;
    const struct ncref_layout *layout = segment->layout;
    if (!layout || layout->is_transposed || layout->rectilinear || layout->rank != rank ||
        segment->translation || encoding->is_text ||
        (layout->dtype.size > 1 && layout->dtype.big_endian != encoding->zarr.big_endian) ||
        !ncref_copy_codec_fits(&encoding->codec, &encoding->options->codec, layout))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        uint64_t chunk = encoding->chunk[axis];
        uint64_t start = ncref_copy_segment_start(array, segment, axis);
        if (layout->chunk[axis] != chunk || start % chunk != array->slice.first[axis] % chunk)
            return false;
    }
    return true;
}

static void resize_plain_chunks(struct encoding *encoding, int rank)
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
static uint64_t length_given(const struct encoding *encoding, struct ncref_axis_options *options,
                             int axis)
{
    const struct ncref_copy_array *array = encoding->array;
    int rank = array->slice.rank;
    const char *shown = array->takes_elements ? NULL : array->var->dims[axis]->name;
    const char *name = encoding->node ? ncref_import_dim_name(encoding->node, axis)
                       : ncref_dim_name_is_made_up(shown) ? NULL
                                                          : shown;
    const struct ncref_axis_option *given = ncref_axis_options_find(options, name, axis, rank);
    if (!given && shown) /* by a name that netCDF made up */
        given = ncref_axis_options_find(options, shown, axis, rank);
    return given ? given->value : 0;
}

/* Chunks that overhang the array stay so only if that spares decoding them. */
static void choose_chunks(struct encoding *encoding, const struct ncref_segment *segment, int rank)
{
    const struct ncref_layout *layout = segment->layout;
    for (int axis = 0; axis < rank; axis++)
        encoding->chunk[axis] = ncref_max(segment->chunk[axis], 1);
    if (!encoding->node && !encoding->has_filters &&
        (!layout || !layout->pipeline || ncref_pipeline_length(layout->pipeline) == 0))
        resize_plain_chunks(encoding, rank);
    for (int axis = 0; axis < rank; axis++) {
        uint64_t given = length_given(encoding, &encoding->options->chunks, axis);
        if (given > 0 && given != encoding->chunk[axis])
            encoding->chunk[axis] = ncref_min(given, ncref_max(encoding->shape[axis], 1));
    }
    encoding->zarr.big_endian = layout && layout->dtype.big_endian;
    if (encoding->node || passes_through(encoding, segment, rank))
        return;
    encoding->zarr.big_endian = false;
    for (int axis = 0; axis < rank; axis++)
        if (encoding->shape[axis] > 0)
            encoding->chunk[axis] = ncref_min(encoding->chunk[axis], encoding->shape[axis]);
}

static void choose_shards(struct encoding *encoding, const struct ncref_segment *segment, int rank)
{
    const struct ncref_layout *layout = segment->layout;
    struct ncref_plan_options *options = encoding->options;
    bool has_shards = layout && layout->sharding && layout->rank == rank;
    if (options->zarr_format == 2 || rank == 0 || (options->shards.count == 0 && !has_shards))
        return;
    encoding->zarr.shard = encoding->shard;
    for (int axis = 0; axis < rank; axis++) {
        uint64_t chunk = encoding->chunk[axis];
        uint64_t grid = ncref_ceil_div(encoding->shape[axis], chunk);
        uint64_t given = length_given(encoding, &options->shards, axis);
        uint64_t chunks = 1;
        if (given > 0)
            chunks = ncref_min(ncref_ceil_div(given, chunk), ncref_max(grid, 1));
        else if (has_shards)
            chunks = ncref_ceil_div(layout->sharding->chunks_per_shard[axis] * layout->chunk[axis],
                                    chunk);
        encoding->shard[axis] = chunks * chunk;
    }
}

static bool holds_numbers(const struct ncref_copy_array *array)
{
    return array->takes_elements ? ncref_dtype_is_number(&array->main->layout->dtype)
                                 : array->var->type != NC_CHAR && array->var->type != NC_STRING;
}

static uint64_t chunk_bytes(const struct encoding *encoding)
{
    return ncref_volume(encoding->array->slice.rank, encoding->chunk, encoding->element_size);
}

static int choose(struct encoding *encoding, struct ncref_error *err)
{
    struct ncref_copy_array *array = encoding->array;
    const struct ncref_plan_options *options = encoding->options;
    NCREF_TRY(find_main_segment(encoding, err));
    int rank = array->slice.rank;
    for (int axis = 0; axis < rank; axis++)
        encoding->shape[axis] = array->slice.end[axis] - array->slice.first[axis];
    encoding->is_text = !array->takes_elements && array->var->type == NC_STRING;
    encoding->element_size =
        array->takes_elements ? array->main->layout->dtype.size : ncref_type_size(array->var->type);
    if (!array->takes_elements)
        NCREF_TRY(ncref_segment_absent(array->var, array->main, &encoding->absent, err));
    /* In v2 a fill value is also a mask to xarray, so absent chunks get none of their own. */
    encoding->zarr =
        (struct ncref_zarr_layout){.zarr_format = options->zarr_format,
                                   .chunk = encoding->chunk,
                                   .shape = encoding->shape,
                                   .absent = options->zarr_format == 3 ? &encoding->absent : NULL};
    encoding->codec =
        ncref_copy_codec_choose(&options->codec, array->main->layout, options->zarr_format,
                                holds_numbers(array) ? encoding->element_size : 0);
    choose_chunks(encoding, array->main, rank);
    if (!ncref_copy_codec_takes(&encoding->codec, chunk_bytes(encoding)))
        encoding->codec = ncref_copy_codec_choose(&options->codec, NULL, options->zarr_format, 0);
    choose_shards(encoding, array->main, rank);
    array->passes_through = calloc(array->segment_count, sizeof *array->passes_through);
    if (!array->passes_through)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < array->segment_count; i++)
        array->passes_through[i] = passes_through(encoding, &array->segments[i], rank);
    return NC_NOERR;
}

static struct ncref_item *describe_codecs(struct encoding *encoding)
{
    return ncref_copy_codec_describe(
        &encoding->codec, encoding->is_text ? 1 : encoding->element_size, &encoding->zarr);
}

int ncref_plan_storage(struct ncref_plan_options *options, const struct ncref_var *var,
                       const uint64_t *shape, const uint64_t *chunk, bool has_filters,
                       struct ncref_plan_storage *storage, struct ncref_error *err)
{
    struct ncref_copy_array array = {.var = var,
                                     .source_shape = shape,
                                     .slice = ncref_region_whole(var->rank, shape),
                                     .segments = &array.whole,
                                     .segment_count = 1};
    memcpy(array.whole.shape, shape, (size_t)var->rank * sizeof *shape);
    memcpy(array.whole.chunk, chunk, (size_t)var->rank * sizeof *chunk);
    struct encoding encoding = {.array = &array, .options = options, .has_filters = has_filters};
    NCREF_TRY(choose(&encoding, err));
    free(array.passes_through);
    memcpy(storage->chunk, encoding.chunk, sizeof storage->chunk);
    memcpy(storage->shard, encoding.shard, sizeof storage->shard);
    storage->has_shards = encoding.zarr.shard != NULL;
    storage->codecs = describe_codecs(&encoding);
    return storage->codecs ? NC_NOERR : NCREF_FAIL_MEMORY(err);
}

/* The transfer would fail too, but only after --overwrite has deleted a bucket's old store. It
 * holds a chunk's values and their encoded form at once. */
static int check_encodable(const struct encoding *encoding, struct ncref_error *err)
{
    const struct ncref_copy_array *array = encoding->array;
    uint64_t bytes = chunk_bytes(encoding);
    const char *limit = !ncref_copy_codec_takes(&encoding->codec, bytes) ? "Blosc"
                        : bytes > ncref_memory_available() / 2           ? "the memory"
                                                                         : NULL;
    if (!limit || array->passes_through[array->main - array->segments] ||
        ncref_region_size(&array->slice) == 0)
        return NC_NOERR;
    return NCREF_FAIL(err, NC_EBADCHUNK,
                      "chunks of %" PRIu64
                      " MiB are too large for %s; choose smaller ones with --chunks",
                      bytes / NCREF_MIB, limit);
}

int ncref_plan_encode(struct ncref_copy_plan *plan, struct ncref_copy_array *array,
                      const struct ncref_node *node, struct ncref_error *err)
{
    struct encoding encoding = {.array = array, .options = &plan->options, .node = node};
    struct ncref_zarr_layout *zarr = &encoding.zarr;
    NCREF_TRY(choose(&encoding, err));
    NCREF_TRY(check_encodable(&encoding, err));
    struct ncref_item *codecs = describe_codecs(&encoding);
    if (!codecs)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_documents documents = {0};
    int status = node ? ncref_original_array(node, array->var, zarr, &documents, err)
                      : ncref_export_var(array->var, zarr, &documents, err);
    ncref_json_free(codecs);
    if (status == NC_NOERR && !node)
        status = ncref_original_restore_nested(plan->source, &array->var->attrs, &documents, err);
    /* The source's record of its chunks says nothing about the copy. */
    ncref_json_remove_member(documents.attributes, NCREF_WRITTEN);
    return ncref_output_add_array(&plan->output, &documents, status, array->takes_elements,
                                  &array->output, err);
}
