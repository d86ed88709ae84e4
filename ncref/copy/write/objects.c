#include "copy/write/objects.h"

#include "io/location.h"
#include "io/write.h"
#include "sources/zarr/shard.h"

#include <stdlib.h>

struct ncref_open_shard {
    struct ncref_writer *writer; /* null until a chunk is stored */
    struct ncref_block slots;
    uint64_t size;
    uint64_t chunks_seen;
};

static void reset_shard(struct ncref_open_shard *shard)
{
    ncref_writer_abort(shard->writer);
    ncref_block_reset(&shard->slots);
    *shard = (struct ncref_open_shard){0};
}

/* Notes that the piece's bytes come next. */
static int enter_piece(const struct ncref_layout *stored, struct ncref_open_shard *shard,
                       const struct ncref_piece *piece, struct ncref_error *err)
{
    if (!shard->slots.data) {
        NCREF_TRY(ncref_block_resize(
            &shard->slots, stored->sharding->slot_count * sizeof(struct ncref_shard_slot), err));
        memset(shard->slots.data, UINT8_MAX, shard->slots.size);
    }
    struct ncref_shard_slot *slots = (void *)shard->slots.data;
    slots[ncref_shard_place(stored, piece->chunk).slot] =
        (struct ncref_shard_slot){shard->size, piece->bytes.size};
    shard->size += piece->bytes.size;
    return NC_NOERR;
}

static int encode_index(const struct ncref_layout *stored, const struct ncref_open_shard *shard,
                        struct ncref_block *index, struct ncref_error *err)
{
    return ncref_pipeline_encode(stored->sharding->index_pipeline, shard->slots.data,
                                 shard->slots.size, index, err);
}

/* The object may be only on its way, but a copy fails unless all arrive. */
static void note_written(const struct ncref_copy_array *array, uint64_t chunk)
{
    ncref_copy_set_done(array,
                        array->is_sharded ? ncref_shard_place(array->stored, chunk).shard : chunk);
}

static int upload(const struct ncref_objects *objects, uint64_t chunk, struct ncref_block *bytes,
                  struct ncref_error *err)
{
    struct ncref_buf key = {0};
    ncref_copy_key(objects->array, chunk, &key);
    note_written(objects->array, chunk);
    int status = key.failed ? NCREF_FAIL_MEMORY(err)
                            : ncref_uploads_add(objects->uploads, key.data, bytes, err);
    ncref_buf_reset(&key);
    return status;
}

/* Leaves `bytes` zeroed if no chunk is stored. */
static int join_shard(const struct ncref_layout *stored, const struct ncref_piece *pieces,
                      size_t count, struct ncref_open_shard *shard, struct ncref_block *bytes,
                      struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (pieces[i].bytes.data)
            NCREF_TRY(enter_piece(stored, shard, &pieces[i], err));
    if (!shard->slots.data)
        return NC_NOERR;
    NCREF_TRY(ncref_block_resize(bytes, shard->size + stored->sharding->index_bytes, err));
    uint8_t *end = bytes->data;
    for (size_t i = 0; i < count; i++)
        if (pieces[i].bytes.data)
            end = mempcpy(end, pieces[i].bytes.data, pieces[i].bytes.size);
    struct ncref_block index = {0};
    NCREF_TRY(encode_index(stored, shard, &index, err));
    memcpy(end, index.data, index.size);
    ncref_block_reset(&index);
    return NC_NOERR;
}

static int upload_shard(const struct ncref_objects *objects, const struct ncref_piece *pieces,
                        size_t count, struct ncref_error *err)
{
    struct ncref_open_shard shard = {0};
    struct ncref_block bytes = {0};
    int status = join_shard(objects->array->stored, pieces, count, &shard, &bytes, err);
    if (status == NC_NOERR && bytes.data)
        status = upload(objects, pieces->chunk, &bytes, err);
    ncref_block_reset(&bytes);
    reset_shard(&shard);
    return status;
}

static int open_shard(const struct ncref_objects *objects, uint64_t chunk,
                      struct ncref_open_shard *shard, struct ncref_error *err)
{
    struct ncref_writer_options options = {.expected_bytes = objects->blocking.object_bytes,
                                           .memory_bytes = objects->blocking.writer_bytes};
    struct ncref_buf key = {0};
    char *location = NULL;
    ncref_copy_key(objects->array, chunk, &key);
    int status = key.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_location_join(objects->uploads->folder, key.data, &location, err);
    if (status == NC_NOERR)
        status =
            ncref_writer_open(ncref_settings_current(), location, &options, &shard->writer, err);
    free(location);
    ncref_buf_reset(&key);
    return status;
}

static int close_shard(const struct ncref_layout *stored, struct ncref_open_shard *shard,
                       struct ncref_error *err)
{
    struct ncref_block index = {0};
    NCREF_TRY(encode_index(stored, shard, &index, err));
    int status = ncref_writer_append(shard->writer, index.data, index.size, err);
    ncref_block_reset(&index);
    if (status == NC_NOERR) {
        status = ncref_writer_commit(shard->writer, err);
        shard->writer = NULL;
    }
    reset_shard(shard);
    return status;
}

/* The chunks that the array has in the shard that holds `chunk`. */
static uint64_t chunks_in_shard(const struct ncref_copy_array *array, uint64_t chunk)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(array->rank, array->stored->grid, chunk, at);
    for (int axis = 0; axis < array->rank; axis++)
        at[axis] -= at[axis] % array->object_chunks[axis];
    struct ncref_region shard;
    ncref_region_at(&shard, array->rank, at, array->object_chunks, array->stored->grid);
    return ncref_region_size(&shard);
}

static int append_to_shard(struct ncref_objects *objects, const struct ncref_piece *pieces,
                           size_t count, struct ncref_error *err)
{
    const struct ncref_layout *stored = objects->array->stored;
    if (!objects->shards)
        objects->shards = calloc(ncref_region_size(&objects->region), sizeof *objects->shards);
    if (!objects->shards)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_open_shard *shard = &objects->shards[pieces->object];
    for (const struct ncref_piece *piece = pieces; piece < pieces + count; piece++) {
        if (!piece->bytes.data)
            continue;
        if (!shard->writer)
            NCREF_TRY(open_shard(objects, piece->chunk, shard, err));
        NCREF_TRY(enter_piece(stored, shard, piece, err));
        NCREF_TRY(ncref_writer_append(shard->writer, piece->bytes.data, piece->bytes.size, err));
    }
    shard->chunks_seen += count;
    bool is_complete = shard->chunks_seen == chunks_in_shard(objects->array, pieces->chunk);
    if (!is_complete || !shard->writer)
        return NC_NOERR;
    note_written(objects->array, pieces->chunk);
    return close_shard(stored, shard, err);
}

int ncref_objects_add(struct ncref_objects *objects, struct ncref_piece *pieces, size_t count,
                      struct ncref_error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pieces[end].object == pieces[first].object)
            end++;
        bool is_sharded = objects->array->is_sharded;
        if (objects->blocking.streams ||
            (is_sharded && end - first < chunks_in_shard(objects->array, pieces[first].chunk)))
            NCREF_TRY(append_to_shard(objects, &pieces[first], end - first, err));
        else if (is_sharded)
            NCREF_TRY(upload_shard(objects, &pieces[first], end - first, err));
        else if (pieces[first].bytes.data)
            NCREF_TRY(upload(objects, pieces[first].chunk, &pieces[first].bytes, err));
    }
    return NC_NOERR;
}

void ncref_objects_reset(struct ncref_objects *objects)
{
    for (size_t i = 0; objects->shards && i < ncref_region_size(&objects->region); i++)
        reset_shard(&objects->shards[i]);
    free(objects->shards);
    objects->shards = NULL;
}
