/* Puts each chunk into an object of its own, or into a shard. That is written once, front to back,
 * with its index last. */
#include "write/output/uploads.h"

#include "io/location.h"
#include "sources/zarr/index.h"

#include <stdlib.h>

/* A shard that has some of its chunks. Its bytes go to `writer` if it has one, else to `buffer`. */
struct shard {
    struct ncref_block buffer;
    struct ncref_writer *writer;
    struct ncref_block slots; /* its index; zeroed until a chunk is stored */
    uint64_t size;
    uint64_t chunks_seen;
};

static void reset_shard(struct shard *shard)
{
    ncref_block_reset(&shard->buffer);
    ncref_writer_abort(shard->writer);
    ncref_block_reset(&shard->slots);
    *shard = (struct shard){0};
}

/* Puts the key of the object that holds a chunk into `objects->key`. */
static int find_key(struct ncref_objects *objects, uint64_t chunk, struct ncref_error *err)
{
    const char *path = objects->array->documents.path;
    ncref_buf_truncate(&objects->key, 0);
    ncref_buf_printf(&objects->key, "%s%s", path, *path ? "/" : "");
    ncref_chunk_key(objects->array->stored, chunk, &objects->key);
    return objects->key.failed ? NCREF_FAIL_MEMORY(err) : NC_NOERR;
}

/* The object counts as written while it is on its way, since nothing is published unless all
 * arrive. */
static int upload(struct ncref_objects *objects, const struct ncref_output_chunk *first,
                  struct ncref_block *bytes, struct ncref_error *err)
{
    NCREF_TRY(find_key(objects, first->number, err));
    ncref_output_set_written(objects->array, first->object);
    return ncref_uploads_add(objects->uploads, objects->key.data, bytes, err);
}

/* With `buffer_bytes` of 0, the shard is streamed. */
static int open_shard(struct ncref_objects *objects, struct shard *shard, uint64_t chunk,
                      uint64_t buffer_bytes, struct ncref_error *err)
{
    const struct ncref_sharding *sharding = objects->array->stored->sharding;
    struct ncref_folder folder = objects->uploads->folder;
    NCREF_TRY(ncref_block_resize(&shard->slots,
                                 sharding->slot_count * sizeof(struct ncref_shard_slot), err));
    memset(shard->slots.data, UINT8_MAX, shard->slots.size);
    if (buffer_bytes > 0)
        return ncref_block_resize(&shard->buffer, buffer_bytes + sharding->index_bytes, err);
    char *location = NULL;
    NCREF_TRY(find_key(objects, chunk, err));
    NCREF_TRY(ncref_location_join(folder.location, objects->key.data, &location, err));
    int status =
        ncref_writer_open(folder.settings, location, &objects->writer_options, &shard->writer, err);
    free(location);
    return status;
}

static int append(struct shard *shard, const struct ncref_block *bytes, struct ncref_error *err)
{
    if (shard->writer)
        NCREF_TRY(ncref_writer_append(shard->writer, bytes->data, bytes->size, err));
    else
        memcpy(shard->buffer.data + shard->size, bytes->data, bytes->size);
    shard->size += bytes->size;
    return NC_NOERR;
}

static int close_shard(struct ncref_objects *objects, struct shard *shard,
                       const struct ncref_output_chunk *any, struct ncref_error *err)
{
    struct ncref_block index = {0};
    NCREF_TRY(ncref_pipeline_encode(objects->array->stored->sharding->index_pipeline,
                                    shard->slots.data, shard->slots.size, &index, err));
    int status = append(shard, &index, err);
    ncref_block_reset(&index);
    if (status == NC_NOERR && shard->writer) {
        ncref_output_set_written(objects->array, any->object);
        status = ncref_writer_commit(shard->writer, err);
        shard->writer = NULL;
    } else if (status == NC_NOERR) {
        status = upload(objects, any, &shard->buffer, err);
    }
    reset_shard(shard);
    return status;
}

static int add_to_shard(struct ncref_objects *objects, const struct ncref_output_chunk *chunks,
                        size_t count, struct ncref_error *err)
{
    struct shard *shard =
        ncref_map_obtain(&objects->shards, &chunks->object, sizeof chunks->object, sizeof *shard);
    if (!shard)
        return NCREF_FAIL_MEMORY(err);
    const struct ncref_output_array *array = objects->array;
    uint64_t at[NCREF_MAX_RANK];
    ncref_grid_position(array->stored->rank, array->object_grid, chunks->object, at);
    struct ncref_region all = ncref_region_whole(array->stored->rank, array->stored->grid);
    struct ncref_region own = ncref_region_part(all, array->object_chunks, at, NULL);
    uint64_t total = ncref_region_size(&own);
    uint64_t buffer_bytes = 0;
    for (size_t i = 0; !objects->streams && count == total && i < count; i++)
        buffer_bytes += chunks[i].bytes.size;
    for (const struct ncref_output_chunk *chunk = chunks; chunk < chunks + count; chunk++) {
        if (!chunk->bytes.data)
            continue;
        if (!shard->slots.data)
            NCREF_TRY(open_shard(objects, shard, chunk->number, buffer_bytes, err));
        struct ncref_shard_slot *slots = (void *)shard->slots.data;
        slots[ncref_shard_place(array->stored, chunk->number).slot] =
            (struct ncref_shard_slot){shard->size, chunk->bytes.size};
        NCREF_TRY(append(shard, &chunk->bytes, err));
    }
    shard->chunks_seen += count;
    bool is_complete = shard->chunks_seen == total;
    return is_complete && shard->slots.data ? close_shard(objects, shard, chunks, err) : NC_NOERR;
}

int ncref_objects_add(struct ncref_objects *objects, struct ncref_output_chunk *chunks,
                      size_t count, struct ncref_error *err)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct ncref_output_chunk *run = &chunks[first];
        while (end < count && chunks[end].object == run->object)
            end++;
        if (objects->array->stored->sharding)
            NCREF_TRY(add_to_shard(objects, run, end - first, err));
        else if (run->bytes.data)
            NCREF_TRY(upload(objects, run, &run->bytes, err));
    }
    return NC_NOERR;
}

void ncref_objects_reset(struct ncref_objects *objects)
{
    for (size_t i = 0; i < objects->shards.count; i++)
        if (objects->shards.entries[i].value)
            reset_shard(objects->shards.entries[i].value);
    ncref_map_reset(&objects->shards, free);
    ncref_buf_reset(&objects->key);
}
