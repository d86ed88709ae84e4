#include "write/output/uploads.h"

#include "io/location.h"
#include "sources/zarr/index.h"

#include <stdlib.h>

int ncref_shard_draft_open(struct ncref_shard_draft *draft, const struct ncref_sharding *sharding,
                           struct ncref_uploads *uploads, const char *key, uint64_t chunk_bytes,
                           const struct ncref_writer_options *options, struct ncref_error *err)
{
    *draft =
        (struct ncref_shard_draft){.sharding = sharding, .uploads = uploads, .key = strdup(key)};
    if (!draft->key)
        return NCREF_FAIL_MEMORY(err);
    NCREF_TRY(ncref_block_resize(&draft->slots,
                                 sharding->slot_count * sizeof(struct ncref_shard_slot), err));
    memset(draft->slots.data, UINT8_MAX, draft->slots.size);
    if (chunk_bytes > 0)
        return ncref_block_resize(&draft->buffer, chunk_bytes + sharding->index_bytes, err);
    char *location = NULL;
    NCREF_TRY(ncref_location_join(uploads->folder.location, key, &location, err));
    int status =
        ncref_writer_open(uploads->folder.settings, location, options, &draft->writer, err);
    free(location);
    return status;
}

static int append(struct ncref_shard_draft *draft, const struct ncref_block *bytes,
                  struct ncref_error *err)
{
    if (draft->writer)
        NCREF_TRY(ncref_writer_append(draft->writer, bytes->data, bytes->size, err));
    else
        memcpy(draft->buffer.data + draft->size, bytes->data, bytes->size);
    draft->size += bytes->size;
    return NC_NOERR;
}

int ncref_shard_draft_add(struct ncref_shard_draft *draft, uint64_t slot,
                          const struct ncref_block *bytes, struct ncref_error *err)
{
    struct ncref_shard_slot *slots = (void *)draft->slots.data;
    slots[slot] = (struct ncref_shard_slot){draft->size, bytes->size};
    return append(draft, bytes, err);
}

int ncref_shard_draft_commit(struct ncref_shard_draft *draft, struct ncref_error *err)
{
    struct ncref_block index = {0};
    int status = ncref_pipeline_encode(draft->sharding->index_pipeline, draft->slots.data,
                                       draft->slots.size, &index, err);
    if (status == NC_NOERR)
        status = append(draft, &index, err);
    ncref_block_reset(&index);
    if (status == NC_NOERR && draft->writer) {
        status = ncref_writer_commit(draft->writer, err);
        draft->writer = NULL;
    } else if (status == NC_NOERR) {
        status = ncref_uploads_add(draft->uploads, draft->key, &draft->buffer, err);
    }
    ncref_shard_draft_reset(draft);
    return status;
}

void ncref_shard_draft_reset(struct ncref_shard_draft *draft)
{
    ncref_block_reset(&draft->buffer);
    ncref_writer_abort(draft->writer);
    ncref_block_reset(&draft->slots);
    free(draft->key);
    *draft = (struct ncref_shard_draft){0};
}
