#include "write/puts/cache.h"

#include "io/location.h"
#include "sources/zarr/index.h"

#include <stdlib.h>

/* More than these would make nothing faster. */
#define USUAL_FLOW_BYTES (8 * NCREF_MIB)
#define MOST_UPLOAD_BYTES (32 * NCREF_MIB)
#define MOST_FETCH_BYTES (8 * NCREF_MIB)

#define LEAST_HELD_CHUNKS 4

static atomic_size_t writer_count;

/* A writer holds half of its share, and has an eighth each for packing, queueing and uploading. */
static size_t share_bytes(void)
{
    return ncref_memory_budget() / writer_count;
}

static size_t held_limit(const struct ncref_put_cache *cache)
{
    return ncref_max(share_bytes() / 2, LEAST_HELD_CHUNKS * cache->largest_chunk_bytes);
}

/* Enough to keep all cores at work. */
static size_t flow_limit(const struct ncref_put_cache *cache)
{
    size_t wanted = 2 * (ncref_pool_threads() + 1) * cache->largest_chunk_bytes;
    return ncref_min(share_bytes() / 8, ncref_max(wanted, USUAL_FLOW_BYTES));
}

/* The program's readers get what is left. */
static void claim(struct ncref_put_cache *cache, size_t bytes)
{
    ncref_memory_claim(cache->claimed_bytes, bytes);
    cache->claimed_bytes = bytes;
}

int ncref_put_cache_init(struct ncref_put_cache *cache, struct ncref_destination *destination,
                         struct ncref_error *err)
{
    ncref_list_init(&cache->objects);
    ncref_list_init(&cache->held);
    ncref_list_init(&cache->packing);
    NCREF_TRY(ncref_sender_start(&cache->sender, destination, err));
    writer_count++;
    size_t wanted = ncref_location_is_local(destination->folder.location) ? USUAL_FLOW_BYTES
                                                                          : MOST_UPLOAD_BYTES;
    cache->sender.uploads.limit_bytes = ncref_max(ncref_min(share_bytes() / 8, wanted), 1);
    return NC_NOERR;
}

int ncref_put_cache_note(struct ncref_put_cache *cache, int status, const struct ncref_error *err)
{
    ncref_uploads_note(&cache->sender.uploads, status, err);
    return status;
}

/* The message is complete once whoever failed has finished. */
int ncref_put_cache_check(struct ncref_put_cache *cache, struct ncref_error *err)
{
    if (!cache->sender.uploads.has_failed)
        return NC_NOERR;
    NCREF_LIST_EACH (link, &cache->packing)
        ncref_put_chunk_await(NCREF_CONTAINER_OF(link, struct ncref_put_chunk, link));
    return ncref_sender_drain(&cache->sender, err);
}

static struct ncref_put_chunk *first_chunk(const struct ncref_link *list)
{
    return ncref_list_is_empty(list) ? NULL
                                     : NCREF_CONTAINER_OF(list->next, struct ncref_put_chunk, link);
}

static void unlist(struct ncref_put_chunk *chunk)
{
    ncref_list_remove(&chunk->link);
    if (chunk->account)
        *chunk->account -= chunk->cost;
    chunk->account = NULL;
}

static void list(struct ncref_put_chunk *chunk, struct ncref_link *head, size_t *account)
{
    unlist(chunk);
    chunk->cost = ncref_put_chunk_cost(chunk);
    if (chunk->cost == 0)
        return;
    ncref_list_append(head, &chunk->link);
    chunk->account = account;
    *account += chunk->cost;
}

static void hold(struct ncref_put_cache *cache, struct ncref_put_chunk *chunk)
{
    ncref_put_chunk_await(chunk);
    list(chunk, &cache->held, &cache->held_bytes);
}

/* Takes back the chunks that are packed, and waits for more until the rest fit `limit_bytes`. */
static void collect_packed(struct ncref_put_cache *cache, size_t limit_bytes)
{
    for (struct ncref_put_chunk *chunk; (chunk = first_chunk(&cache->packing)) &&
                                        (!chunk->is_packing || cache->packing_bytes > limit_bytes);)
        hold(cache, chunk);
}

static void pack(struct ncref_put_cache *cache, struct ncref_put_chunk *chunk, bool keeps_values)
{
    collect_packed(cache, flow_limit(cache));
    list(chunk, &cache->packing, &cache->packing_bytes);
    ncref_put_chunk_pack(chunk, keeps_values, &cache->sender.uploads);
}

static size_t overhead_of(const struct ncref_put_object *object)
{
    return sizeof *object + object->slot_count * (sizeof(void *) + sizeof(struct ncref_put_chunk));
}

/* Takes the object out of the cache, and returns the memory that it takes. */
static size_t detach(struct ncref_put_cache *cache, struct ncref_put_object *object)
{
    size_t cost = overhead_of(object);
    cache->held_bytes -= cost;
    for (size_t slot = 0; slot < object->slot_count; slot++) {
        struct ncref_put_chunk *chunk = object->chunks[slot];
        if (chunk && chunk->account) {
            cost += chunk->cost;
            unlist(chunk);
        }
    }
    struct ncref_put_object **link = &object->row->held;
    while (*link != object)
        link = &(*link)->next_in_row;
    *link = object->next_in_row;
    ncref_list_remove(&object->in_array);
    ncref_list_remove(&object->in_cache);
    return cost;
}

static void drop(struct ncref_put_cache *cache, struct ncref_put_object *object)
{
    detach(cache, object);
    ncref_put_object_free(object, &cache->sender.spool);
}

/* A lent object must not be touched until the next drain. Readers are shown the last sync or
 * nothing, so the store is hidden before a value that they can see changes. */
static int send(struct ncref_put_cache *cache, struct ncref_put_object *object, bool lends,
                struct ncref_error *err)
{
    struct ncref_put_array *array = object->array;
    for (size_t slot = 0; slot < object->slot_count; slot++) {
        struct ncref_put_chunk *chunk = object->chunks[slot];
        if (chunk && !chunk->is_packing && chunk->is_changed)
            pack(cache, chunk, lends && !chunk->was_full);
    }
    NCREF_TRY(ncref_sender_await(&cache->sender, object, err));
    if (object->revises && ncref_put_cache_is_shown(cache)) {
        NCREF_TRY(ncref_sender_drain(&cache->sender, err));
        NCREF_TRY(ncref_destination_hide(cache->sender.destination, err));
    }
    free(object->key);
    if (!(object->key = ncref_put_array_key(array, array->path, object->at)))
        return NCREF_FAIL_MEMORY(err);
    array->has_sent = true;
    object->is_changed = object->revises = false;
    object->is_lent = lends;
    object->cost = lends ? 1 : detach(cache, object);
    ncref_sender_send(&cache->sender, object, flow_limit(cache));
    return NC_NOERR;
}

int ncref_put_cache_release(struct ncref_put_cache *cache, struct ncref_put_object *object,
                            struct ncref_error *err)
{
    if (object->is_changed)
        return send(cache, object, false, err);
    drop(cache, object);
    return NC_NOERR;
}

/* Records lie along an unlimited axis, or along the first. */
static bool is_passed(const struct ncref_put_object *object)
{
    const struct ncref_put_array *array = object->array;
    int axis = array->main_axis;
    uint64_t length = array->output->object_chunks[axis] * array->output->stored->chunk[axis];
    return array->var->rank > 0 && (axis == 0 || array->limit[axis] == UINT64_MAX) &&
           !array->goes_back && (object->at[axis] + 1) * length <= array->last_record;
}

int ncref_put_cache_release_passed(struct ncref_put_cache *cache, struct ncref_put_array *array,
                                   struct ncref_error *err)
{
    NCREF_LIST_EACH (link, &array->held) {
        struct ncref_put_object *object =
            NCREF_CONTAINER_OF(link, struct ncref_put_object, in_array);
        if (cache->held_bytes <= flow_limit(cache) || !is_passed(object) ||
            (object->revises && ncref_put_cache_is_shown(cache)))
            break;
        NCREF_TRY(ncref_put_cache_release(cache, object, err));
    }
    return NC_NOERR;
}

/* Takes a step from values to bytes, and from there to the spool. False if that has no room. */
static bool shrink(struct ncref_put_cache *cache, struct ncref_put_chunk *chunk)
{
    if (chunk->is_changed) {
        pack(cache, chunk, false);
        return true;
    }
    if (chunk->values.data)
        ncref_put_chunk_drop_values(chunk);
    else if (ncref_spool_write(&cache->sender.spool, &chunk->bytes, &chunk->spooled))
        ncref_block_reset(&chunk->bytes);
    else
        return false;
    hold(cache, chunk);
    return true;
}

/* An object that more puts are likely to come to is kept as long as it can be. So is `in_hand`. */
static int make_room(struct ncref_put_cache *cache, const struct ncref_put_object *in_hand,
                     struct ncref_error *err)
{
    while (cache->held_bytes > held_limit(cache)) {
        struct ncref_put_chunk *chunk = first_chunk(&cache->held);
        struct ncref_put_object *object =
            chunk ? chunk->object
                  : NCREF_CONTAINER_OF(cache->objects.next, struct ncref_put_object, in_cache);
        bool is_done = object->missing_chunks == 0 || is_passed(object) ||
                       (object->was_sent && !object->is_changed);
        if (chunk && (object == in_hand || !is_done) && shrink(cache, chunk))
            continue;
        if (object == in_hand)
            break;
        NCREF_TRY(ncref_put_cache_release(cache, object, err));
    }
    claim(cache, cache->held_bytes + flow_limit(cache) + cache->sender.uploads.limit_bytes);
    return NC_NOERR;
}

static int fetch(const struct ncref_put_cache *cache, const char *location,
                 struct ncref_request request, struct ncref_block *body, struct ncref_error *err)
{
    request.location = location;
    int status = ncref_io_run(cache->sender.uploads.folder.settings, &request, 1, err);
    ncref_block_reset(body);
    *body = request.body;
    return status;
}

/* The slots from `first` on that lie in one run of bytes, as those of a shard written here do. */
static struct ncref_request run_of_slots(const struct ncref_shard_slot *slots, size_t first,
                                         size_t count, size_t most_bytes)
{
    struct ncref_request run = {.offset = slots[first].offset, .length = slots[first].length};
    for (size_t slot = first + 1; slot < count && run.length < most_bytes; slot++)
        if (slots[slot].offset == run.offset + run.length)
            run.length += slots[slot].length;
    return run;
}

static int fetch_slots(struct ncref_put_cache *cache, struct ncref_put_object *object,
                       const char *location, const struct ncref_shard_slot *slots,
                       struct ncref_block *body, struct ncref_error *err)
{
    struct ncref_request run = {0};
    for (size_t slot = 0; slot < object->slot_count; slot++) {
        struct ncref_shard_slot place = slots[slot];
        if (ncref_shard_slot_is_absent(place))
            continue;
        if (place.offset < run.offset || place.offset + place.length > run.offset + run.length) {
            run = run_of_slots(slots, slot, object->slot_count,
                               ncref_min(flow_limit(cache), MOST_FETCH_BYTES));
            NCREF_TRY(fetch(cache, location, run, body, err));
        }
        struct ncref_put_chunk *chunk = ncref_put_object_chunk(object, slot);
        if (!chunk)
            return NCREF_FAIL_MEMORY(err);
        NCREF_TRY(ncref_block_resize(&chunk->bytes, place.length, err));
        memcpy(chunk->bytes.data, body->data + (place.offset - run.offset), place.length);
        hold(cache, chunk);
        NCREF_TRY(make_room(cache, object, err));
    }
    return NC_NOERR;
}

static int fetch_shard(struct ncref_put_cache *cache, struct ncref_put_object *object,
                       const char *location, struct ncref_error *err)
{
    const struct ncref_layout *stored = object->array->output->stored;
    struct ncref_request end = {.span = NCREF_SPAN_SUFFIX, .length = stored->sharding->index_bytes};
    struct ncref_block body = {0};
    struct ncref_block index = {0};
    int status = fetch(cache, location, end, &body, err);
    if (status == NC_NOERR)
        status = ncref_shard_decode_index(stored, 0, body.data, body.size, &index, err);
    if (status == NC_NOERR)
        status = fetch_slots(cache, object, location, (const void *)index.data, &body, err);
    ncref_block_reset(&index);
    ncref_block_reset(&body);
    return status;
}

static int fetch_chunk(struct ncref_put_cache *cache, struct ncref_put_object *object,
                       const char *location, struct ncref_error *err)
{
    struct ncref_put_chunk *chunk = ncref_put_object_chunk(object, 0);
    if (!chunk)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_request whole = {.span = NCREF_SPAN_WHOLE, .length = NCREF_MAX_CHUNK_BYTES};
    NCREF_TRY(fetch(cache, location, whole, &chunk->bytes, err));
    hold(cache, chunk);
    return NC_NOERR;
}

static int fetch_object(struct ncref_put_cache *cache, struct ncref_put_object *object,
                        const char *path, struct ncref_error *err)
{
    NCREF_TRY(ncref_sender_await(&cache->sender, object, err));
    if (!(object->row->exists & object->bit))
        return NC_NOERR;
    char *key = ncref_put_array_key(object->array, path, object->at);
    char *location = NULL;
    int status =
        key ? ncref_location_join(cache->sender.uploads.folder.location, key, &location, err)
            : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = (object->array->output->stored->sharding ? fetch_shard : fetch_chunk)(
            cache, object, location, err);
    free(location);
    free(key);
    return status;
}

static uint64_t count_chunks(const struct ncref_put_array *array, const uint64_t *at)
{
    const struct ncref_output_array *output = array->output;
    struct ncref_region all = ncref_region_cells(ncref_region_whole(array->var->rank, array->limit),
                                                 output->stored->chunk);
    struct ncref_region own = ncref_region_part(all, output->object_chunks, at, NULL);
    return ncref_region_size(&own);
}

int ncref_put_cache_object(struct ncref_put_cache *cache, struct ncref_put_array *array,
                           const uint64_t *at, const char *path, struct ncref_put_object **object,
                           struct ncref_error *err)
{
    uint64_t bit = 0;
    struct ncref_put_row *row = ncref_put_array_row(array, at, &bit);
    if (!row)
        return NCREF_FAIL_MEMORY(err);
    for (*object = row->held; *object; *object = (*object)->next_in_row)
        if ((*object)->bit == bit)
            return NC_NOERR;
    struct ncref_put_object *added = *object = ncref_put_object_new(array, at);
    if (!added)
        return NCREF_FAIL_MEMORY(err);
    added->row = row;
    added->bit = bit;
    added->missing_chunks = count_chunks(array, at);
    added->was_sent = row->sent & bit;
    added->next_in_row = row->held;
    row->held = added;
    ncref_list_append(&array->held, &added->in_array);
    ncref_list_append(&cache->objects, &added->in_cache);
    cache->held_bytes += overhead_of(added);
    cache->largest_chunk_bytes = ncref_max(
        cache->largest_chunk_bytes,
        ncref_block_footprint(array->output->stored->chunk_elements * array->output->value_size));
    return added->was_sent && path ? fetch_object(cache, added, path, err) : NC_NOERR;
}

int ncref_put_cache_take(struct ncref_put_cache *cache, struct ncref_put_object *object,
                         size_t slot, bool will_be_replaced, struct ncref_put_chunk **chunk,
                         struct ncref_error *err)
{
    if (!(*chunk = ncref_put_object_chunk(object, slot)))
        return NCREF_FAIL_MEMORY(err);
    ncref_put_chunk_await(*chunk);
    unlist(*chunk);
    NCREF_TRY(ncref_put_cache_check(cache, err)); /* its job may have lost the values */
    NCREF_TRY(make_room(cache, object, err));
    return ncref_put_chunk_unpack(*chunk, will_be_replaced, &cache->sender.spool, err);
}

void ncref_put_cache_give_back(struct ncref_put_cache *cache, struct ncref_put_chunk *chunk,
                               bool is_full)
{
    if (chunk->is_changed)
        ncref_put_chunk_drop_bytes(chunk, &cache->sender.spool);
    if (is_full)
        pack(cache, chunk, false);
    else
        hold(cache, chunk);
}

void ncref_put_cache_discard(struct ncref_put_cache *cache, struct ncref_put_array *array)
{
    NCREF_LIST_EACH (link, &array->held)
        drop(cache, NCREF_CONTAINER_OF(link, struct ncref_put_object, in_array));
}

int ncref_put_cache_flush(struct ncref_put_cache *cache, bool is_final, struct ncref_error *err)
{
    NCREF_LIST_EACH (link, &cache->objects) {
        struct ncref_put_object *object =
            NCREF_CONTAINER_OF(link, struct ncref_put_object, in_cache);
        if (is_final || object->missing_chunks == 0)
            NCREF_TRY(ncref_put_cache_release(cache, object, err));
        else if (object->is_changed)
            NCREF_TRY(send(cache, object, true, err));
    }
    collect_packed(cache, 0);
    return NC_NOERR;
}

void ncref_put_cache_reset(struct ncref_put_cache *cache)
{
    if (!cache->sender.runs)
        return;
    struct ncref_error err;
    ncref_put_cache_note(cache, NCREF_FAIL(&err, NC_EIO, "the store was given up"), &err);
    (void)ncref_put_cache_check(cache, &err);
    NCREF_LIST_EACH (link, &cache->objects)
        drop(cache, NCREF_CONTAINER_OF(link, struct ncref_put_object, in_cache));
    ncref_sender_stop(&cache->sender);
    claim(cache, 0);
    writer_count--;
}
