#include "write/output/objects.h"

#include "io/location.h"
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

/* Notes in the shard's index that the chunk's bytes come next. */
static int enter_chunk(const struct ncref_layout *stored, struct ncref_open_shard *shard,
                       const struct ncref_output_chunk *chunk, struct ncref_error *err)
{
    if (!shard->slots.data) {
        NCREF_TRY(ncref_block_resize(
            &shard->slots, stored->sharding->slot_count * sizeof(struct ncref_shard_slot), err));
        memset(shard->slots.data, UINT8_MAX, shard->slots.size);
    }
    struct ncref_shard_slot *slots = (void *)shard->slots.data;
    slots[ncref_shard_place(stored, chunk->number).slot] =
        (struct ncref_shard_slot){shard->size, chunk->bytes.size};
    shard->size += chunk->bytes.size;
    return NC_NOERR;
}

static int encode_index(const struct ncref_layout *stored, const struct ncref_open_shard *shard,
                        struct ncref_block *index, struct ncref_error *err)
{
    return ncref_pipeline_encode(stored->sharding->index_pipeline, shard->slots.data,
                                 shard->slots.size, index, err);
}

/* Of the object that holds a chunk. */
static int find_location(const struct ncref_objects *objects, uint64_t chunk, char **location,
                         struct ncref_error *err)
{
    const char *path = objects->array->documents.path;
    struct ncref_buf key = {0};
    ncref_buf_printf(&key, "%s%s", path, *path ? "/" : "");
    ncref_chunk_key(objects->array->stored, chunk, &key);
    int status = key.failed
                     ? NCREF_FAIL_MEMORY(err)
                     : ncref_location_join(objects->uploads->folder, key.data, location, err);
    ncref_buf_reset(&key);
    return status;
}

/* The object counts as written while it is on its way, since nothing is published unless all
 * arrive. */
static int upload(const struct ncref_objects *objects, const struct ncref_output_chunk *first,
                  struct ncref_block *bytes, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(find_location(objects, first->number, &location, err));
    ncref_output_set_written(objects->array, first->object);
    return ncref_uploads_add(objects->uploads, location, bytes, err);
}

/* Leaves `bytes` zeroed if no chunk is stored. */
static int join_shard(const struct ncref_layout *stored, const struct ncref_output_chunk *chunks,
                      size_t count, struct ncref_open_shard *shard, struct ncref_block *bytes,
                      struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (chunks[i].bytes.data)
            NCREF_TRY(enter_chunk(stored, shard, &chunks[i], err));
    if (!shard->slots.data)
        return NC_NOERR;
    NCREF_TRY(ncref_block_resize(bytes, shard->size + stored->sharding->index_bytes, err));
    uint8_t *end = bytes->data;
    for (size_t i = 0; i < count; i++)
        if (chunks[i].bytes.data)
            end = mempcpy(end, chunks[i].bytes.data, chunks[i].bytes.size);
    struct ncref_block index = {0};
    NCREF_TRY(encode_index(stored, shard, &index, err));
    memcpy(end, index.data, index.size);
    ncref_block_reset(&index);
    return NC_NOERR;
}

static int upload_shard(const struct ncref_objects *objects,
                        const struct ncref_output_chunk *chunks, size_t count,
                        struct ncref_error *err)
{
    struct ncref_open_shard shard = {0};
    struct ncref_block bytes = {0};
    int status = join_shard(objects->array->stored, chunks, count, &shard, &bytes, err);
    if (status == NC_NOERR && bytes.data)
        status = upload(objects, chunks, &bytes, err);
    ncref_block_reset(&bytes);
    reset_shard(&shard);
    return status;
}

static int open_shard(const struct ncref_objects *objects, uint64_t chunk,
                      struct ncref_open_shard *shard, struct ncref_error *err)
{
    char *location = NULL;
    NCREF_TRY(find_location(objects, chunk, &location, err));
    int status = ncref_writer_open(objects->uploads->settings, location, &objects->writer_options,
                                   &shard->writer, err);
    free(location);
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

/* How many chunks the array has in a shard. */
static uint64_t chunks_in_shard(const struct ncref_output_array *array, uint64_t shard)
{
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(array->stored->rank, array->object_grid, shard, at);
    uint64_t count = 1;
    for (int axis = 0; axis < array->stored->rank; axis++) {
        uint64_t length = array->object_chunks[axis];
        count *= ncref_min(length, array->stored->grid[axis] - at[axis] * length);
    }
    return count;
}

static int append_to_shard(struct ncref_objects *objects, const struct ncref_output_chunk *chunks,
                           size_t count, struct ncref_error *err)
{
    const struct ncref_layout *stored = objects->array->stored;
    struct ncref_map_entry *entry =
        ncref_map_add(&objects->open_shards, (const char *)&chunks->object, sizeof chunks->object);
    if (entry && !entry->value)
        entry->value = calloc(1, sizeof(struct ncref_open_shard));
    struct ncref_open_shard *shard = entry ? entry->value : NULL;
    if (!shard)
        return NCREF_FAIL_MEMORY(err);
    for (const struct ncref_output_chunk *chunk = chunks; chunk < chunks + count; chunk++) {
        if (!chunk->bytes.data)
            continue;
        if (!shard->writer)
            NCREF_TRY(open_shard(objects, chunk->number, shard, err));
        NCREF_TRY(enter_chunk(stored, shard, chunk, err));
        NCREF_TRY(ncref_writer_append(shard->writer, chunk->bytes.data, chunk->bytes.size, err));
    }
    shard->chunks_seen += count;
    if (!shard->writer || shard->chunks_seen < chunks_in_shard(objects->array, chunks->object))
        return NC_NOERR;
    ncref_output_set_written(objects->array, chunks->object);
    return close_shard(stored, shard, err);
}

int ncref_objects_add(struct ncref_objects *objects, struct ncref_output_chunk *chunks,
                      size_t count, struct ncref_error *err)
{
    bool is_sharded = objects->array->stored->sharding != NULL;
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct ncref_output_chunk *run = &chunks[first];
        while (end < count && chunks[end].object == run->object)
            end++;
        if (objects->streams ||
            (is_sharded && end - first < chunks_in_shard(objects->array, run->object)))
            NCREF_TRY(append_to_shard(objects, run, end - first, err));
        else if (is_sharded)
            NCREF_TRY(upload_shard(objects, run, end - first, err));
        else if (run->bytes.data)
            NCREF_TRY(upload(objects, run, &run->bytes, err));
    }
    return NC_NOERR;
}

static void free_shard(void *shard)
{
    if (shard)
        reset_shard(shard);
    free(shard);
}

void ncref_objects_reset(struct ncref_objects *objects)
{
    ncref_map_reset(&objects->open_shards, free_shard);
}
