#include "model/layout.h"

#include "base/grid.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CHUNKS ((uint64_t)1 << 62)

struct ncref_dtype ncref_dtype_of(nc_type type, bool big_endian)
{
    if (type == NC_STRING)
        return (struct ncref_dtype){.kind = NCREF_KIND_VLEN};
    size_t size = ncref_type_size(type);
    enum ncref_kind kind = type == NC_CHAR                          ? NCREF_KIND_BYTES
                           : type == NC_FLOAT || type == NC_DOUBLE  ? NCREF_KIND_FLOAT
                           : type == ncref_integer_type(size, true) ? NCREF_KIND_INT
                                                                    : NCREF_KIND_UINT;
    return (struct ncref_dtype){.kind = kind, .size = size, .big_endian = big_endian && size > 1};
}

int ncref_layout_set_chunk(struct ncref_layout *layout, const uint64_t *chunk,
                           struct ncref_error *err)
{
    layout->chunk_count = 1;
    layout->chunk_elements = 1;
    for (int axis = 0; axis < layout->rank; axis++) {
        layout->chunk[axis] = chunk[axis];
        layout->grid[axis] =
            ncref_division_count(ncref_chunk_division(layout, axis), layout->shape[axis]);
        if (!NCREF_MUL_FITS(layout->chunk_count, layout->grid[axis], &layout->chunk_count) ||
            layout->chunk_count >= MAX_CHUNKS)
            return NCREF_FAIL(err, NCREF_EBROKEN, "the array has 2^62 chunks or more");
        if (!NCREF_MUL_FITS(layout->chunk_elements, chunk[axis], &layout->chunk_elements))
            return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk has more than 2^64 elements");
    }
    return NC_NOERR;
}

static void drop_codecs(struct ncref_layout *layout)
{
    ncref_pipeline_free(layout->pipeline);
    if (layout->sharding) {
        ncref_pipeline_free(layout->sharding->index_pipeline);
        ncref_rectilinear_free(layout->sharding->rectilinear);
    }
    free(layout->sharding);
    layout->pipeline = NULL;
    layout->sharding = NULL;
}

void ncref_layout_free(struct ncref_layout *layout)
{
    if (!layout)
        return;
    drop_codecs(layout);
    ncref_rectilinear_free(layout->rectilinear);
    ncref_dtype_reset(&layout->dtype);
    ncref_json_free(layout->codecs);
    ncref_buf_reset(&layout->fill);
    free(layout->unreadable);
    free(layout);
}

int ncref_layout_build_pipeline(struct ncref_layout *layout, struct ncref_error *err)
{
    NCREF_TRY(ncref_pipeline_new(&layout->dtype, layout->chunk_elements, &layout->pipeline, err));
    const struct ncref_item *codec;
    NCREF_JSON_EACH (codec, layout->codecs) {
        const char *id = ncref_json_member_text(codec, "id");
        if (!id)
            return NCREF_FAIL(err, NCREF_EBROKEN, "a codec has no \"id\"");
        NCREF_TRY(ncref_pipeline_add(layout->pipeline, id, codec, err));
    }
    if (layout->dtype.kind == NCREF_KIND_VLEN && ncref_pipeline_length(layout->pipeline) == 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "an array of objects has no codec for them");
    return NC_NOERR;
}

int ncref_layout_finish(struct ncref_layout *layout, int status, struct ncref_error *err)
{
    for (int axis = 0; axis < layout->rank; axis++)
        layout->is_transposed |= layout->stored_axes[axis] != axis;
    if (status == NC_NOERR || status == NC_ENOMEM)
        return status;
    drop_codecs(layout);
    layout->unreadable = malloc(sizeof *layout->unreadable);
    if (!layout->unreadable)
        return NCREF_FAIL_MEMORY(err);
    *layout->unreadable = *err;
    return NC_NOERR;
}

static int fill_layout(struct ncref_layout *layout, const struct ncref_layout_spec *spec,
                       struct ncref_error *err)
{
    layout->rank = spec->rank;
    layout->dtype = spec->dtype;
    layout->has_compressor = spec->has_compressor;
    layout->key_separator = '.';
    for (int axis = 0; axis < spec->rank; axis++) {
        layout->shape[axis] = spec->shape[axis];
        layout->stored_axes[axis] = spec->is_order_f ? spec->rank - 1 - axis : axis;
        layout->chunk[axis] = ncref_max(spec->chunk ? spec->chunk[axis] : spec->shape[axis], 1);
    }
    NCREF_TRY(ncref_layout_set_chunk(layout, layout->chunk, err));
    layout->codecs = spec->codecs ? ncref_json_copy(spec->codecs) : ncref_json_new_array();
    if (!layout->codecs)
        return NCREF_FAIL_MEMORY(err);
    return ncref_layout_finish(layout, ncref_layout_build_pipeline(layout, err), err);
}

int ncref_layout_new(const struct ncref_layout_spec *spec, struct ncref_layout **layout,
                     struct ncref_error *err)
{
    *layout = calloc(1, sizeof **layout);
    int status = *layout ? fill_layout(*layout, spec, err) : NCREF_FAIL_MEMORY(err);
    if (status != NC_NOERR) {
        ncref_layout_free(*layout);
        *layout = NULL;
    }
    return status;
}

bool ncref_layout_is_order_f(const struct ncref_layout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->stored_axes[axis] != layout->rank - 1 - axis)
            return false;
    return layout->is_transposed;
}

/* Blosc's frames describe themselves, and numcodecs does not know Zarr v3's settings for it. */
static bool matters_to_decoding(const char *codec, const char *setting)
{
    return strcmp(codec, "blosc") != 0 && strcmp(setting, "level") != 0 &&
           strcmp(setting, "acceleration") != 0 && strcmp(setting, "id") != 0;
}

struct ncref_item *ncref_layout_decoding_codecs(const struct ncref_layout *layout)
{
    struct ncref_item *codecs = ncref_json_new_array();
    for (size_t i = 0; i < ncref_pipeline_length(layout->pipeline); i++) {
        const char *id = ncref_pipeline_name(layout->pipeline, i);
        const struct ncref_item *settings = ncref_pipeline_parameters(layout->pipeline, i);
        struct ncref_item *codec = ncref_json_pair("id", ncref_json_new_string(id));
        const struct ncref_item *setting;
        NCREF_JSON_EACH (setting, settings)
            if (setting->name && matters_to_decoding(id, setting->name))
                codec = ncref_json_with(codec, setting->name, ncref_json_copy(setting));
        codecs = ncref_json_pushed(codecs, codec);
    }
    return codecs;
}

int ncref_layout_for_chunk(const struct ncref_layout *layout, uint64_t chunk,
                           struct ncref_layout *own, struct ncref_error *err)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(layout->rank, layout->grid, chunk, at);
    *own = *layout;
    for (int axis = 0; axis < layout->rank; axis++)
        own->chunk[axis] = ncref_division_cell(ncref_chunk_division(layout, axis), at[axis]).length;
    own->chunk_elements = ncref_volume(layout->rank, own->chunk, 1);
    return ncref_pipeline_resize(layout->pipeline, own->chunk_elements, &own->pipeline, err);
}

void ncref_chunk_start(const struct ncref_layout *layout, uint64_t chunk, uint64_t *start)
{
    ncref_grid_position(layout->rank, layout->grid, chunk, start);
    for (int axis = 0; axis < layout->rank; axis++)
        start[axis] = ncref_division_cell(ncref_chunk_division(layout, axis), start[axis]).offset;
}

void ncref_object_key(const struct ncref_layout *layout, const uint64_t *at, struct ncref_buf *key)
{
    if (layout->key_has_c || layout->rank == 0)
        ncref_buf_puts(key, layout->key_has_c ? "c" : "0");
    for (int axis = 0; axis < layout->rank; axis++) {
        if (layout->key_has_c || axis > 0)
            ncref_buf_append(key, &layout->key_separator, 1);
        ncref_buf_put_decimal(key, at[axis]);
    }
}

void ncref_chunk_key(const struct ncref_layout *layout, uint64_t chunk, struct ncref_buf *key)
{
    uint64_t position[NCREF_MAX_RANK];
    ncref_grid_position(layout->rank, layout->grid, chunk, position);
    for (int axis = 0; axis < layout->rank; axis++)
        position[axis] = ncref_division_find(ncref_object_division(layout, axis), position[axis]);
    ncref_object_key(layout, position, key);
}

struct ncref_shard_place ncref_shard_place(const struct ncref_layout *layout, uint64_t chunk)
{
    uint64_t position[NCREF_MAX_RANK];
    struct ncref_range chunks[NCREF_MAX_RANK];
    ncref_grid_position(layout->rank, layout->grid, chunk, position);
    struct ncref_shard_place place = {0};
    for (int axis = 0; axis < layout->rank; axis++) {
        struct ncref_division shards = ncref_object_division(layout, axis);
        uint64_t along = ncref_division_find(shards, position[axis]);
        chunks[axis] = ncref_division_cell(shards, along);
        place.shard = place.shard * ncref_objects_along(layout, axis) + along;
    }
    for (int i = 0; i < layout->rank; i++) {
        int axis = layout->sharding->index_axes[i];
        place.slot = place.slot * chunks[axis].length + position[axis] - chunks[axis].offset;
    }
    return place;
}

void ncref_shard_box(const struct ncref_layout *layout, uint64_t shard, uint64_t *first,
                     uint64_t *count)
{
    for (int axis = layout->rank; axis-- > 0;) {
        uint64_t shards = ncref_objects_along(layout, axis);
        struct ncref_range chunks =
            ncref_division_cell(ncref_object_division(layout, axis), shard % shards);
        first[axis] = chunks.offset;
        count[axis] = chunks.length;
        shard /= shards;
    }
}

uint64_t ncref_shard_slot_count(const struct ncref_layout *layout, uint64_t shard)
{
    if (!layout->sharding->rectilinear)
        return layout->sharding->slot_count;
    uint64_t first[NCREF_MAX_RANK];
    uint64_t count[NCREF_MAX_RANK];
    ncref_shard_box(layout, shard, first, count);
    return ncref_volume(layout->rank, count, 1);
}

uint64_t ncref_shard_index_bytes(const struct ncref_layout *layout, uint64_t shard)
{
    uint64_t fewer = layout->sharding->slot_count - ncref_shard_slot_count(layout, shard);
    return layout->sharding->index_bytes - fewer * 2 * sizeof(uint64_t);
}
