/* Shard indexes, and the decoding of a shard that cannot be read by range: one inside another, or
 * one that is compressed as a whole. */
#include "sources/zarr/index.h"

#include "base/strided.h"
#include "plugins/workspace.h"
#include "sources/zarr/array/parts.h"

#include <inttypes.h>

int ncref_shard_decode_index(const struct ncref_layout *array, uint64_t shard, const uint8_t *bytes,
                             size_t size, struct ncref_block *index, struct ncref_error *err)
{
    uint64_t slot_count = ncref_shard_slot_count(array, shard);
    const struct ncref_pipeline *largest = array->sharding->index_pipeline;
    struct ncref_pipeline *own = NULL;
    int status = slot_count < array->sharding->slot_count
                     ? ncref_pipeline_resize(largest, 2 * slot_count, &own, err)
                     : NC_NOERR;
    if (status == NC_NOERR)
        status = ncref_pipeline_decode(own ? own : largest, bytes, size, index, err);
    ncref_pipeline_free(own);
    uint64_t limit = 0;
    ncref_pipeline_encoded_size(array->pipeline, &limit);
    const struct ncref_shard_slot *slots = (const void *)index->data;
    for (uint64_t i = 0; status == NC_NOERR && i < slot_count; i++)
        if (!ncref_shard_slot_is_absent(slots[i]) &&
            (slots[i].length == 0 || slots[i].length > limit || slots[i].offset > INT64_MAX))
            status = NCREF_FAIL(err, NCREF_ECORRUPT, "entry %" PRIu64 " cannot be a chunk", i);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "the shard's index");
        ncref_block_reset(index);
    }
    return status;
}

static int configure(void *config, struct ncref_setup *setup, struct ncref_error *err)
{
    struct ncref_layout **shard = config;
    NCREF_TRY(ncref_array_parse(setup->parameters, shard, err));
    if ((*shard)->unreadable)
        return ncref_error_copy(err, (*shard)->unreadable);
    ncref_setup_compresses(setup);
    /* Each inner chunk brings its index entry and its codecs' headers. */
    setup->flow.size += (*shard)->sharding->slot_count * NCREF_KIB;
    return NC_NOERR;
}

static void release(void *config)
{
    ncref_layout_free(*(struct ncref_layout **)config);
}

/* Copies a chunk into the shard's elements. `step` is 1, or 0 to repeat one element. */
static void place_chunk(const struct ncref_layout *shard, uint64_t chunk, const uint8_t *from,
                        size_t step, uint8_t *elements)
{
    uint64_t start[NCREF_MAX_RANK];
    ncref_chunk_start(shard, chunk, start);
    size_t size = shard->dtype.size;
    struct ncref_strided copy;
    ncref_strided_init(&copy, size, size);
    for (int stored = shard->rank - 1; stored >= 0; stored--) {
        int axis = shard->stored_axes[stored];
        uint64_t stride = ncref_volume(shard->rank - axis - 1, shard->shape + axis + 1, 1);
        ncref_strided_add(&copy, shard->chunk[axis], (ptrdiff_t)stride, (ptrdiff_t)step);
        step *= shard->chunk[axis];
    }
    ncref_strided_copy(&copy, elements + ncref_grid_number(shard->rank, shard->shape, start) * size,
                       from);
}

static int decode_chunks(const struct ncref_layout *shard, const struct ncref_shard_slot *slots,
                         struct ncref_pass *pass, struct ncref_block *scratch,
                         struct ncref_error *err)
{
    size_t size = shard->dtype.size;
    NCREF_TRY(ncref_pass_reserve(pass, pass->expected.size, err));
    NCREF_TRY(ncref_block_resize(scratch, shard->chunk_elements * size, err));
    for (uint64_t chunk = 0; chunk < shard->chunk_count; chunk++) {
        struct ncref_shard_slot slot = slots[ncref_shard_place(shard, chunk).slot];
        if (ncref_shard_slot_is_absent(slot)) {
            if (!shard->has_fill)
                return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk is absent and there is no fill");
            place_chunk(shard, chunk, (const uint8_t *)shard->fill.data, 0, pass->out);
            continue;
        }
        if (slot.offset + slot.length > pass->in_size)
            return NCREF_FAIL_DAMAGED(err);
        NCREF_TRY(ncref_pipeline_decode_into(shard->pipeline, pass->in + slot.offset, slot.length,
                                             scratch->data, err));
        place_chunk(shard, chunk, scratch->data, 1, pass->out);
    }
    return NC_NOERR;
}

static int decode(struct ncref_pass *pass, struct ncref_error *err)
{
    const struct ncref_layout *shard = *(struct ncref_layout *const *)pass->config;
    size_t index_bytes = shard->sharding->index_bytes;
    if (pass->in_size < index_bytes)
        return NCREF_FAIL_DAMAGED(err);
    size_t index_offset = shard->sharding->index_at_start ? 0 : pass->in_size - index_bytes;
    struct ncref_block index = {0};
    NCREF_TRY(
        ncref_shard_decode_index(shard, 0, pass->in + index_offset, index_bytes, &index, err));
    struct ncref_block scratch = ncref_workspace_borrow();
    int status = decode_chunks(shard, (const void *)index.data, pass, &scratch, err);
    ncref_workspace_return(&scratch);
    ncref_block_reset(&index);
    return status;
}

const struct ncref_codec ncref_codec_whole_shard = {
    .name = "sharding_indexed",
    .config_size = sizeof(struct ncref_layout *),
    .configure = configure,
    .release = release,
    .decode = decode,
};
