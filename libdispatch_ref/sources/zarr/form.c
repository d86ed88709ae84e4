#include "sources/zarr/form.h"

#include "sources/zarr/pages.h"
#include "sources/zarr/shard.h"
#include "sources/zarr/written.h"

static int locate(const struct ncref_store *store, const struct ncref_node *node, uint64_t chunk,
                  const struct ncref_block *index, struct ncref_ref *ref, struct ncref_error *err)
{
    (void)store;
    const struct ncref_sharding *sharding = node->array->sharding;
    ncref_ref_start_key(ref, node);
    ncref_chunk_key(node->array, chunk, &ref->scratch);
    ref->may_be_absent = !index;
    if (!sharding) {
        ref->is_expected = ncref_written_has(node->array->refs, chunk);
        return ncref_ref_end_key(ref, NCREF_REF_OBJECT, err);
    }
    struct ncref_shard_place place = ncref_shard_place(node->array, chunk);
    if (!index) {
        ref->is_expected = ncref_written_has(node->array->refs, place.shard);
        ref->is_page = true;
        ref->page = place.shard;
        ref->length = sharding->index_bytes;
        return ncref_ref_end_key(ref, sharding->index_at_start ? NCREF_REF_RANGE : NCREF_REF_SUFFIX,
                                 err);
    }
    const struct ncref_shard_slot *slots = (const void *)index->data;
    if (ncref_shard_slot_is_absent(slots[place.slot]))
        return NC_NOERR;
    ref->offset = slots[place.slot].offset;
    ref->length = slots[place.slot].length;
    return ncref_ref_end_key(ref, NCREF_REF_RANGE, err);
}

static int parse_index(const struct ncref_store *store, const struct ncref_node *node,
                       uint64_t number, const uint8_t *bytes, size_t size,
                       struct ncref_block *index, struct ncref_error *err)
{
    (void)store;
    (void)number;
    return ncref_shard_decode_index(node->array, bytes, size, index, err);
}

static uint64_t shards_along(const struct ncref_layout *array, int axis)
{
    return ncref_ceil_div(array->grid[axis], array->sharding->chunks_per_shard[axis]);
}

static uint64_t first_chunk(const struct ncref_store *store, const struct ncref_node *node,
                            uint64_t shard)
{
    (void)store;
    const struct ncref_layout *array = node->array;
    uint64_t chunk = 0;
    uint64_t stride = 1;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        uint64_t shards = shards_along(array, axis);
        chunk += shard % shards * array->sharding->chunks_per_shard[axis] * stride;
        shard /= shards;
        stride *= array->grid[axis];
    }
    return chunk;
}

static uint64_t shard_of(const struct ncref_store *store, const struct ncref_node *node,
                         uint64_t chunk)
{
    (void)store;
    return ncref_shard_place(node->array, chunk).shard;
}

static int each_sharded_ref(const struct ncref_store *store, const struct ncref_node *node,
                            ncref_ref_visitor *visit, void *context, struct ncref_error *err)
{
    const struct ncref_layout *array = node->array;
    struct ncref_index_layout layout = {1, 1, first_chunk, shard_of};
    if (array->rank > 0)
        layout.band_chunks = ncref_min(array->sharding->chunks_per_shard[0], array->grid[0]);
    for (int axis = 1; axis < array->rank; axis++) {
        layout.band_chunks *= array->grid[axis];
        layout.band_indexes *= shards_along(array, axis);
    }
    return ncref_indexes_each_ref(store, node, &layout, 0,
                                  ncref_ceil_div(array->chunk_count, layout.band_chunks), visit,
                                  context, err);
}

static int each_ref(const struct ncref_store *store, const struct ncref_node *node,
                    ncref_ref_visitor *visit, void *context, struct ncref_error *err)
{
    if (node->array->unreadable && node->array->zarr_format == 3) {
        *err = *node->array->unreadable; /* not even its keys are known */
        return err->code;
    }
    if (node->array->sharding && node->array->chunk_count > 0)
        return each_sharded_ref(store, node, visit, context, err);
    struct ncref_ref ref = {0};
    int status = NC_NOERR;
    for (uint64_t chunk = 0; chunk < node->array->chunk_count && status == NC_NOERR; chunk++) {
        status = locate(store, node, chunk, NULL, &ref, err);
        if (status == NC_NOERR)
            status = visit(context, chunk, &ref, err);
    }
    ncref_ref_reset(&ref);
    return status;
}

static void release(struct ncref_store *store)
{
    for (size_t i = 0; i < store->nodes.count; i++)
        if (ncref_store_node_at(store, i)->array)
            ncref_written_free(ncref_store_node_at(store, i)->array->refs);
}

#define ZARR_FORM(title)                                                                           \
    {                                                                                              \
        .name = (title), .locate = locate, .parse_index = parse_index, .each_ref = each_ref,       \
        .release = release                                                                         \
    }

const struct ncref_store_form *ncref_zarr_form(int zarr_format)
{
    static const struct ncref_store_form v2 = ZARR_FORM("Zarr v2");
    static const struct ncref_store_form v3 = ZARR_FORM("Zarr v3");
    return zarr_format == 2 ? &v2 : &v3;
}
