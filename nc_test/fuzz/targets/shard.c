/* A line of a sharded array's metadata, then one shard. */
#include "sources/zarr/index.h"

#include "nc_test/fuzz/exercise.h"
#include "nc_test/fuzz/target.h"

#define MOST_CHUNKS 16

static int use_shard(const struct ncref_layout *array, const uint8_t *bytes, size_t size,
                     struct ncref_error *err)
{
    const struct ncref_sharding *sharding = array->sharding;
    if (!sharding) /* a shard that is decoded whole */
        return fuzz_exercise_chunk(array, bytes, size, err);
    if (size < sharding->index_bytes)
        return NCREF_FAIL(err, NCREF_ECORRUPT, "the shard is shorter than its index");
    size_t index_offset = sharding->index_at_start ? 0 : size - sharding->index_bytes;
    struct ncref_block index = {0};
    NCREF_TRY(ncref_shard_decode_index(array, 0, bytes + index_offset, sharding->index_bytes,
                                       &index, err));
    const struct ncref_shard_slot *slots = (const void *)index.data;
    int status = NC_NOERR;
    for (uint64_t i = 0; i < ncref_min(array->chunk_count, MOST_CHUNKS) && !status; i++) {
        struct ncref_shard_slot slot = slots[ncref_shard_place(array, i).slot];
        if (slot.offset <= size && slot.length <= size - slot.offset)
            status = fuzz_exercise_chunk(array, bytes + slot.offset, slot.length, err);
    }
    ncref_block_reset(&index);
    return status;
}

int fuzz_target(struct ncref_slice input, struct ncref_error *err)
{
    return fuzz_exercise_array(input, use_shard, err);
}
