#include "sources/zarr/delegate.h"

#include "base/grid.h"
#include "io/location.h"
#include "model/batch.h"
#include "model/condition.h"
#include "sources/zarr/index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Marks the pages that are shards' indexes. The others are the form's own. */
#define SHARD_PAGE (UINT64_C(1) << 63)
#define SHARDS_AT_ONCE 32

void ncref_object_grid(const struct ncref_layout *array, uint64_t *grid)
{
    for (int axis = 0; axis < array->rank; axis++)
        grid[axis] = ncref_objects_along(array, axis);
}

/* Narrows a shard's reference to some of its bytes. */
static int narrow(struct ncref_ref *ref, uint64_t offset, uint64_t length, struct ncref_error *err)
{
    if (ref->kind == NCREF_REF_OBJECT) {
        ref->kind = NCREF_REF_RANGE;
        ref->offset = 0;
    } else if (offset > ref->length || length > ref->length - offset) {
        return NCREF_FAIL(err, NCREF_ECORRUPT,
                          "a shard of %" PRIu64 " bytes is too short for its index or its chunks",
                          ref->length);
    }
    if (ref->kind == NCREF_REF_INLINE)
        ref->bytes += offset;
    else
        ref->offset += offset;
    ref->length = length;
    return NC_NOERR;
}

static int narrow_to_index(const struct ncref_layout *array, uint64_t shard, struct ncref_ref *ref,
                           struct ncref_error *err)
{
    uint64_t bytes = ncref_shard_index_bytes(array, shard);
    if (array->sharding->index_at_start)
        return narrow(ref, 0, bytes, err);
    if (ref->kind != NCREF_REF_OBJECT)
        return narrow(ref, ref->length - bytes, bytes, err);
    ref->kind = NCREF_REF_SUFFIX;
    ref->length = bytes;
    return NC_NOERR;
}

static int narrow_to_slot(const struct ncref_block *shard_index, uint64_t number,
                          struct ncref_ref *ref, struct ncref_error *err)
{
    struct ncref_shard_slot slot = ((const struct ncref_shard_slot *)shard_index->data)[number];
    if (!ncref_shard_slot_is_absent(slot))
        return narrow(ref, slot.offset, slot.length, err);
    ref->kind = NCREF_REF_ABSENT;
    return NC_NOERR;
}

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_chunk_index *objects = ncref_index_node(index)->objects;
    if (!objects) {
        ref->kind = NCREF_REF_ABSENT;
        return NC_NOERR;
    }
    if (!index->layout->sharding)
        return ncref_index_locate(objects, chunk, page, ref, err);
    struct ncref_shard_place place = ncref_shard_place(index->layout, chunk);
    if (page && (ref->page & SHARD_PAGE)) {
        ref->page = ref->parent_page;
        NCREF_TRY(ncref_index_locate(objects, place.shard, ref->parent, ref, err));
        return narrow_to_slot(page, place.slot, ref, err);
    }
    NCREF_TRY(ncref_index_locate(objects, place.shard, page, ref, err));
    if (ref->is_page || ref->kind == NCREF_REF_ABSENT)
        return NC_NOERR;
    ref->is_page = true;
    ref->page = SHARD_PAGE | place.shard;
    return narrow_to_index(index->layout, place.shard, ref, err);
}

static int parse_page(const struct ncref_chunk_index *index, uint64_t number, const uint8_t *bytes,
                      size_t size, struct ncref_block *page, struct ncref_error *err)
{
    const struct ncref_chunk_index *objects = ncref_index_node(index)->objects;
    return number & SHARD_PAGE ? ncref_shard_decode_index(index->layout, number & ~SHARD_PAGE,
                                                          bytes, size, page, err)
                               : objects->ops->parse_page(objects, number, bytes, size, page, err);
}

/* The chunks of shards at one position along the first axis interleave, so a walk gathers those
 * shards, reads their indexes together, and then visits their chunks in order. */
struct walk {
    const struct ncref_node *node;
    ncref_ref_visitor *visit;
    void *context;
    uint64_t shards_per_row;
    struct shard {
        uint64_t number;
        struct ncref_ref ref; /* its texts and bytes are copies, in its `scratch` */
        struct ncref_block index;
    } * shards;
    size_t count, capacity;
    struct stored_chunk {
        uint64_t number, slot;
        const struct shard *shard;
    } * chunks;
    size_t chunk_count, chunk_capacity;
};

static int copy_ref(const struct ncref_ref *ref, struct ncref_ref *copy, struct ncref_error *err)
{
    *copy = *ref;
    copy->scratch = (struct ncref_buf){0};
    bool is_inline = ref->kind == NCREF_REF_INLINE;
    size_t size = is_inline ? ref->length : strlen(ref->target) + 1;
    ncref_buf_append(&copy->scratch, is_inline ? (const void *)ref->bytes : ref->target, size);
    ncref_buf_puts(&copy->scratch, ref->etag ? ref->etag : "");
    if (copy->scratch.failed)
        return NCREF_FAIL_MEMORY(err);
    copy->bytes = (const uint8_t *)copy->scratch.data;
    copy->target = is_inline ? NULL : copy->scratch.data;
    copy->etag = ref->etag ? copy->scratch.data + size : NULL;
    return NC_NOERR;
}

static int ask_for_index(const struct walk *walk, struct shard *shard,
                         struct ncref_key_batch *batch, struct ncref_error *err)
{
    const struct ncref_layout *array = walk->node->array;
    const struct ncref_store *store = walk->node->store;
    struct ncref_ref ref = shard->ref;
    NCREF_TRY(narrow_to_index(array, shard->number, &ref, err));
    if (ref.kind == NCREF_REF_INLINE)
        return ncref_shard_decode_index(array, shard->number, ref.bytes, ref.length, &shard->index,
                                        err);
    struct ncref_request request = {.span = ref.kind == NCREF_REF_SUFFIX ? NCREF_SPAN_SUFFIX
                                                                         : NCREF_SPAN_RANGE,
                                    .offset = ref.kind == NCREF_REF_SUFFIX ? 0 : ref.offset,
                                    .length = ref.length};
    const struct ncref_dataset place = {.location = store->location, .settings = store->settings};
    char *location = NULL;
    NCREF_TRY(ncref_target_location(&place, &ref, &location, err));
    int status = ncref_key_batch_add_location(batch, location, &request, err);
    free(location);
    return status;
}

static int read_indexes(struct walk *walk, struct ncref_key_batch *batch, struct ncref_error *err)
{
    for (size_t i = 0; i < walk->count; i++)
        NCREF_TRY(ask_for_index(walk, &walk->shards[i], batch, err));
    NCREF_TRY(ncref_io_run(walk->node->store->settings, batch->requests, batch->count, err));
    struct shard *shard = walk->shards;
    for (size_t i = 0; i < batch->count; i++, shard++) {
        while (shard->ref.kind == NCREF_REF_INLINE)
            shard++;
        const struct ncref_request *reply = &batch->requests[i];
        NCREF_TRY(ncref_condition_check_ref(&shard->ref, reply, err));
        if (ncref_shard_decode_index(walk->node->array, shard->number, reply->body.data,
                                     reply->body.size, &shard->index, err) != NC_NOERR) {
            ncref_error_prefix(err, "%s", ncref_location_shown(reply->location).text);
            return err->code;
        }
    }
    return NC_NOERR;
}

static int list_chunks(struct walk *walk, const struct shard *shard, struct ncref_error *err)
{
    const struct ncref_layout *array = walk->node->array;
    const struct ncref_shard_slot *slots = (const void *)shard->index.data;
    uint64_t first[NCREF_MAX_RANK];
    uint64_t count[NCREF_MAX_RANK];
    uint64_t at[NCREF_MAX_RANK] = {0};
    ncref_shard_box(array, shard->number, first, count);
    for (int axis = 0; axis < array->rank; axis++)
        count[axis] = ncref_min(count[axis], array->grid[axis] - first[axis]);
    uint64_t first_chunk = ncref_grid_number(array->rank, array->grid, first);
    for (bool more = true; more; more = ncref_index_next(at, count, array->rank)) {
        uint64_t chunk = first_chunk + ncref_grid_number(array->rank, array->grid, at);
        uint64_t slot = ncref_shard_place(array, chunk).slot;
        if (ncref_shard_slot_is_absent(slots[slot]))
            continue;
        if (!NCREF_RESERVE(walk->chunks, walk->chunk_capacity, walk->chunk_count + 1))
            return NCREF_FAIL_MEMORY(err);
        walk->chunks[walk->chunk_count++] = (struct stored_chunk){chunk, slot, shard};
    }
    return NC_NOERR;
}

static int by_number(const void *left, const void *right)
{
    return NCREF_ORDER(((const struct stored_chunk *)left)->number,
                       ((const struct stored_chunk *)right)->number);
}

static void drop_shards(struct walk *walk)
{
    for (size_t i = 0; i < walk->count; i++) {
        ncref_ref_reset(&walk->shards[i].ref);
        ncref_block_reset(&walk->shards[i].index);
    }
    walk->count = walk->chunk_count = 0;
}

static int visit_shards(struct walk *walk, struct ncref_error *err)
{
    struct ncref_key_batch batch = {0};
    int status = read_indexes(walk, &batch, err);
    ncref_key_batch_reset(&batch);
    NCREF_TRY(status);
    for (size_t i = 0; i < walk->count; i++)
        NCREF_TRY(list_chunks(walk, &walk->shards[i], err));
    if (walk->chunk_count > 0)
        qsort(walk->chunks, walk->chunk_count, sizeof *walk->chunks, by_number);
    for (size_t i = 0; i < walk->chunk_count; i++) {
        const struct stored_chunk *chunk = &walk->chunks[i];
        struct ncref_ref ref = chunk->shard->ref;
        NCREF_TRY(narrow_to_slot(&chunk->shard->index, chunk->slot, &ref, err));
        NCREF_TRY(walk->visit(walk->context, chunk->number, &ref, err));
    }
    drop_shards(walk);
    return NC_NOERR;
}

static int gather_shard(void *context, uint64_t number, const struct ncref_ref *ref,
                        struct ncref_error *err)
{
    struct walk *walk = context;
    if (walk->count >= SHARDS_AT_ONCE &&
        number / walk->shards_per_row !=
            walk->shards[walk->count - 1].number / walk->shards_per_row)
        NCREF_TRY(visit_shards(walk, err));
    if (!NCREF_RESERVE(walk->shards, walk->capacity, walk->count + 1))
        return NCREF_FAIL_MEMORY(err);
    struct shard *shard = &walk->shards[walk->count++];
    *shard = (struct shard){.number = number};
    return copy_ref(ref, &shard->ref, err);
}

static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    const struct ncref_node *node = ncref_index_node(index);
    const struct ncref_layout *array = index->layout;
    if (array->unreadable)
        return ncref_error_copy(err, array->unreadable); /* its grid may not be known */
    if (!node->objects)
        return NC_NOERR;
    if (!array->sharding)
        return ncref_index_each_ref(node->objects, visit, context, err);
    struct walk walk = {.node = node, .visit = visit, .context = context, .shards_per_row = 1};
    for (int axis = 1; axis < array->rank; axis++)
        walk.shards_per_row *= ncref_objects_along(array, axis);
    int status = ncref_index_each_ref(node->objects, gather_shard, &walk, err);
    if (status == NC_NOERR && walk.count > 0)
        status = visit_shards(&walk, err);
    drop_shards(&walk);
    free(walk.shards);
    free(walk.chunks);
    return status;
}

int ncref_store_new_delegating(const struct ncref_settings *settings, const char *location,
                               const char *form, struct ncref_store **store,
                               struct ncref_error *err)
{
    static const struct ncref_index_ops ops = {
        .locate = locate, .parse_page = parse_page, .each_ref = each_ref};
    NCREF_TRY(ncref_store_new(settings, location, store, err));
    (*store)->form = form;
    (*store)->index = (struct ncref_chunk_index){.ops = &ops, .has_conditions = true};
    (*store)->absence = NCREF_LEFT_OUT;
    return NC_NOERR;
}
