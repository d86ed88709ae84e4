/* Puts each chunk of a copy into an object of its own, or into a shard. */
#include "write/output/uploads.h"

#include <stdlib.h>

/* A shard that has some of its chunks. */
struct shard {
    struct ncref_shard_draft draft; /* opened once a chunk is stored */
    uint64_t chunks_seen;
};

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
        if (!shard->draft.sharding) {
            NCREF_TRY(find_key(objects, chunk->number, err));
            NCREF_TRY(ncref_shard_draft_open(&shard->draft, array->stored->sharding,
                                             objects->uploads, objects->key.data, buffer_bytes,
                                             &objects->writer_options, err));
        }
        NCREF_TRY(ncref_shard_draft_add(&shard->draft,
                                        ncref_shard_place(array->stored, chunk->number).slot,
                                        &chunk->bytes, err));
    }
    shard->chunks_seen += count;
    if (shard->chunks_seen < total || !shard->draft.sharding)
        return NC_NOERR;
    ncref_output_set_written(array, chunks->object);
    return ncref_shard_draft_commit(&shard->draft, err);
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
            ncref_shard_draft_reset(&((struct shard *)objects->shards.entries[i].value)->draft);
    ncref_map_reset(&objects->shards, free);
    ncref_buf_reset(&objects->key);
}
