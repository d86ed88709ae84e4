#include "read/use.h"

#include "base/stats.h"
#include "io/location.h"
#include "model/values.h"
#include "read/cache.h"
#include "read/locate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct use {
    struct ncref_job job;
    struct ncref_entry *entry;
    struct ncref_read_call *call; /* null in the background */
    enum ncref_priority priority;
    struct ncref_link in_call;
    struct ncref_link in_waiters;
    struct ncref_block *stored;
    bool keeps_values; /* in the cache; otherwise they go straight to the caller */
    size_t reserved_bytes;
};

/* Gathered, so that a reply with hundreds of chunks wakes the pool once. */
static struct ncref_jobs ready[NCREF_PRIORITIES];

struct ncref_job *ncref_uses_take_one(void)
{
    return ncref_jobs_pop(&ready[NCREF_DEMAND]);
}

void ncref_uses_take_all(struct ncref_jobs taken[NCREF_PRIORITIES])
{
    memcpy(taken, ready, sizeof ready);
    memset(ready, 0, sizeof ready);
}

static bool must_wait(const struct ncref_entry *entry)
{
    return entry->state == NCREF_ENTRY_WANTED || entry->state == NCREF_ENTRY_DECODING;
}

static void schedule(struct use *use)
{
    if (must_wait(use->entry))
        ncref_list_append(&use->entry->waiters, &use->in_waiters);
    else
        ncref_jobs_push(&ready[use->priority], &use->job);
}

static void wake_waiters(struct ncref_entry *entry)
{
    NCREF_LIST_EACH (link, &entry->waiters) {
        ncref_list_remove(link);
        schedule(NCREF_CONTAINER_OF(link, struct use, in_waiters));
    }
}

void ncref_read_call_count_down(struct ncref_read_call *call)
{
    if (--call->pending == call->wake_at)
        ncref_pool_notify();
}

static void end_use(struct use *use)
{
    struct ncref_reader *reader = use->entry->cache->reader;
    ncref_list_remove(&use->in_call);
    ncref_list_remove(&use->in_waiters);
    ncref_budget_refund(use->entry->cache->reader->budget, use->reserved_bytes);
    ncref_entry_unpin(use->entry);
    if (use->call)
        ncref_read_call_count_down(use->call);
    else
        ncref_reader_end_background_locked(reader);
    free(use);
}

static void fail_call(struct ncref_read_call *call, const struct ncref_entry *entry,
                      const struct ncref_error *cause)
{
    if (!call || call->status != NC_NOERR)
        return;
    const struct ncref_node *node = entry->cell.grid->segment->node;
    const struct ncref_var *var = entry->cache->var;
    struct ncref_buf key = {0};
    if (node && !node->array->unreadable) {
        ncref_buf_puts(&key, ", chunk ");
        ncref_array_key(node->array, entry->cell.chunk, &key);
    }
    *call->err = *cause;
    ncref_error_prefix(call->err, "variable %s%s%s%s", var->group->parent ? var->group->path : "",
                       var->group->parent ? "/" : "", var->name, key.data ? key.data : "");
    ncref_buf_reset(&key);
    call->status = cause->code;
    ncref_pool_notify();
}

void ncref_entry_fail(struct ncref_entry *entry, const struct ncref_error *cause)
{
    ncref_entry_pin(entry);
    while (!ncref_list_is_empty(&entry->dependents))
        ncref_entry_fail(NCREF_CONTAINER_OF(entry->dependents.next, struct ncref_entry, in_source),
                         cause);
    NCREF_LIST_EACH (link, &entry->waiters) {
        struct use *use = NCREF_CONTAINER_OF(link, struct use, in_waiters);
        fail_call(use->call, entry, cause);
        end_use(use);
    }
    ncref_entry_drop(entry);
    ncref_entry_unpin(entry);
}

void ncref_entry_discard(struct ncref_entry *entry)
{
    static const struct ncref_error cancelled = {NCREF_EFETCH, "the read was cancelled"};
    ncref_entry_fail(entry, &cancelled);
}

bool ncref_entry_is_awaited(const struct ncref_entry *entry)
{
    NCREF_LIST_EACH (link, &entry->waiters) {
        if (NCREF_CONTAINER_OF(link, struct use, in_waiters)->call)
            return true;
    }
    return false;
}

void ncref_entry_arrive(struct ncref_entry *entry, enum ncref_entry_state state)
{
    entry->state = state;
    wake_waiters(entry);
    ncref_entry_shelve(entry);
}

void ncref_read_call_abandon(struct ncref_read_call *call)
{
    NCREF_LIST_EACH (link, &call->uses) {
        struct use *use = NCREF_CONTAINER_OF(link, struct use, in_call);
        struct ncref_entry *entry = use->entry;
        if (!ncref_link_is_listed(&use->in_waiters))
            continue;
        ncref_entry_pin(entry);
        end_use(use);
        if (entry->state == NCREF_ENTRY_WANTED && !ncref_entry_is_awaited(entry))
            ncref_entry_discard(entry);
        ncref_entry_unpin(entry);
    }
}

/* Plain values in a reply's own memory become the entry's values where they lie. */
static bool decodes_in_place(const struct ncref_entry *entry)
{
    const struct ncref_cell *cell = &entry->cell;
    return cell->grid->is_raw && cell->part != NCREF_PART_INDEX && entry->body &&
           (cell->grid->split_axis >= 0 || entry->length == cell->grid->chunk_bytes);
}

/* An entry may not have kept the target of a whole object, so the store is asked again. */
static bool name_object(const struct ncref_entry *entry, struct ncref_error *err)
{
    const struct ncref_store *store = entry->cache->reader->dataset->store;
    const struct ncref_node *node = entry->cell.grid->segment->node;
    struct ncref_ref ref = {0};
    struct ncref_error unused;
    bool is_object =
        node &&
        store->form->locate(store, node, entry->cell.chunk, NULL, &ref, &unused) == NC_NOERR &&
        ref.kind == NCREF_REF_OBJECT && !ref.is_index;
    if (is_object)
        ncref_error_prefix(err, "%s", ncref_location_shown(ref.target).text);
    ncref_ref_reset(&ref);
    return is_object;
}

static void name_source(const struct ncref_entry *entry, struct ncref_error *err)
{
    bool is_index = entry->cell.part == NCREF_PART_INDEX;
    if ((!is_index && name_object(entry, err)) || !entry->target)
        return;
    if (!is_index)
        ncref_error_prefix(err, "bytes %" PRIu64 "-%" PRIu64, entry->offset,
                           entry->offset + entry->length - 1);
    ncref_error_prefix(err, "%s", ncref_location_shown(entry->target->location).text);
}

/* Runs without the lock. `decoded` stays empty if the bytes were decoded in place. */
static int decode(const struct ncref_entry *entry, struct ncref_block *decoded,
                  struct ncref_error *err)
{
    const struct ncref_grid *grid = entry->cell.grid;
    const struct ncref_store *store = entry->cache->reader->dataset->store;
    if (entry->cell.part == NCREF_PART_INDEX)
        return store->form->parse_index(store, grid->segment->node, entry->cell.chunk, entry->bytes,
                                        entry->length, decoded, err);
    ncref_stats_add(NCREF_COUNT_CHUNKS_DECODED, 1);
    if (!decodes_in_place(entry) && grid->split_axis < 0)
        return ncref_values_decode(grid->var, grid->segment, entry->bytes, entry->length, decoded,
                                   err);
    if (!entry->body) {
        NCREF_TRY(ncref_block_resize(decoded, entry->length, err));
        memcpy(decoded->data, entry->bytes, entry->length);
    }
    uint8_t *values = entry->body
                          ? entry->body->block.data + (entry->bytes - entry->body->block.data)
                          : decoded->data;
    const struct ncref_dtype *dtype = &grid->segment->node->array->dtype;
    if (dtype->size > 1 && dtype->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        ncref_swap_bytes(values, values, entry->length / dtype->size, dtype->size);
    return NC_NOERR;
}

/* Gives the lock up meanwhile. */
static int decode_and_keep(struct use *use, struct ncref_error *err)
{
    struct ncref_entry *entry = use->entry;
    struct ncref_block decoded = {0};
    entry->state = NCREF_ENTRY_DECODING;
    ncref_engine_unlock();
    int status = decode(entry, &decoded, err);
    ncref_engine_lock();
    if (status != NC_NOERR) {
        ncref_block_reset(&decoded);
        entry->state = NCREF_ENTRY_STORED; /* uses already on the pool fail by themselves */
        return status;
    }
    ncref_budget_refund(use->entry->cache->reader->budget, use->reserved_bytes);
    use->reserved_bytes = 0;
    ncref_entry_set_values(entry, &decoded);
    if (!entry->values)
        entry->values = entry->bytes;
    wake_waiters(entry);
    return NC_NOERR;
}

/* Runs without the lock. `values` is null if the entry's bytes are to be decoded on the way. */
static int deliver(const struct use *use, bool is_absent, const void *values,
                   struct ncref_error *err)
{
    const struct ncref_entry *entry = use->entry;
    const struct ncref_grid *grid = entry->cell.grid;
    struct ncref_box box;
    struct ncref_scatter scatter;
    ncref_cell_box(&entry->cell, &box);
    ncref_scatter_plan(&scatter, use->call->destination, &box);
    if (is_absent)
        return ncref_scatter_constant(&scatter, &grid->segment->absent);
    if (values)
        return ncref_scatter_values(&scatter, values);
    if (ncref_scatter_is_direct(&scatter, &box)) {
        ncref_stats_add(NCREF_COUNT_CHUNKS_DECODED, 1);
        return ncref_values_decode_into(grid->var, grid->segment, entry->bytes, entry->length,
                                        scatter.to, err);
    }
    struct ncref_block decoded = {0};
    int status = decode(entry, &decoded, err);
    if (status == NC_NOERR)
        status = ncref_scatter_values(&scatter, decoded.data);
    ncref_block_reset(&decoded);
    return status;
}

static int copy_stored(const struct use *use, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(use->stored, use->entry->length, err));
    memcpy(use->stored->data, use->entry->bytes, use->entry->length);
    return NC_NOERR;
}

/* Gives the lock up meanwhile. */
static int serve_call(struct use *use, struct ncref_error *err)
{
    struct ncref_entry *entry = use->entry;
    bool is_absent = entry->state == NCREF_ENTRY_ABSENT;
    if (is_absent && entry->cache->reader->is_strict)
        return NCREF_FAIL(err, NCREF_EMISSING, "the chunk is absent, and STRICT is on");
    if (is_absent && use->stored)
        return NC_NOERR;
    if (is_absent && entry->cell.grid->segment->is_unsettled) {
        use->call->unsettled = entry->cell.grid->segment;
        return NC_NOERR;
    }
    const void *values = entry->values;
    ncref_engine_unlock();
    int status = use->stored ? copy_stored(use, err) : deliver(use, is_absent, values, err);
    ncref_engine_lock();
    use->call->is_out_of_range |= status == NC_ERANGE;
    if (status == NC_ENOMEM) /* a converter leaves no message */
        return NCREF_FAIL_MEMORY(err);
    return status == NC_ERANGE ? NC_NOERR : status;
}

/* An entry keeps its values if the program is likely to come back for more of them. Otherwise it
 * keeps its bytes, which are fewer, and the memory of its values serves the next cell. */
static void shed_memory(const struct use *use)
{
    struct ncref_entry *entry = use->entry;
    struct ncref_cache *cache = entry->cache;
    if (entry->pins > 1 || entry->is_orphan)
        return;
    if (use->stored) {
        ncref_entry_drop(entry);
    } else if (!use->keeps_values && use->call->is_larger_than_cache && !entry->is_refetch) {
        ncref_entry_evict(entry);
    } else if (entry->bytes && entry->decoded.data) {
        if (use->keeps_values)
            ncref_entry_release_bytes(entry);
        else
            ncref_entry_release_values(entry);
    }
    if (cache->last == entry && entry->values && cache->var->type != NC_STRING)
        ncref_hot_try_set(&cache->hot, &entry->cell, entry->values);
}

static bool is_moot(const struct use *use)
{
    const struct ncref_entry *entry = use->entry;
    if (use->call)
        return use->call->status != NC_NOERR;
    return entry->is_orphan || (entry->cell.part != NCREF_PART_INDEX && !entry->is_near);
}

static int run_locked(struct use *use, struct ncref_error *err)
{
    struct ncref_entry *entry = use->entry;
    bool needs_values =
        use->keeps_values || entry->cell.grid->split_axis >= 0 || decodes_in_place(entry);
    if (entry->state == NCREF_ENTRY_STORED && needs_values && !use->stored)
        NCREF_TRY(decode_and_keep(use, err));
    if (use->call) {
        NCREF_TRY(serve_call(use, err));
        shed_memory(use);
    } else if (entry->cell.part == NCREF_PART_INDEX) {
        ncref_entry_release_bytes(entry);
        ncref_locate_dependents(entry);
    }
    return NC_NOERR;
}

static void run(struct ncref_job *job)
{
    struct use *use = NCREF_CONTAINER_OF(job, struct use, job);
    struct ncref_error err;
    ncref_engine_lock();
    if (!is_moot(use) && must_wait(use->entry)) {
        schedule(use);
        ncref_engine_unlock();
        return;
    }
    if (!is_moot(use) && run_locked(use, &err) != NC_NOERR) {
        name_source(use->entry, &err);
        fail_call(use->call, use->entry, &err);
        ncref_entry_fail(use->entry, &err);
    }
    end_use(use);
    ncref_engine_unlock();
}

static int add(struct use wanted, struct ncref_error *err)
{
    struct use *use = malloc(sizeof *use);
    if (!use)
        return NCREF_FAIL_MEMORY(err);
    *use = wanted;
    use->job.run = run;
    struct ncref_entry *entry = use->entry;
    bool will_need_memory = use->keeps_values && !entry->values && !entry->cell.grid->is_raw &&
                            entry->cell.part != NCREF_PART_INDEX;
    use->reserved_bytes =
        will_need_memory ? ncref_block_footprint(entry->cell.grid->cell_bytes) : 0;
    ncref_budget_charge(use->entry->cache->reader->budget, use->reserved_bytes);
    ncref_entry_pin(entry);
    if (use->call) {
        ncref_list_append(&use->call->uses, &use->in_call);
        use->call->pending++;
    } else {
        entry->cache->reader->now.background++;
    }
    schedule(use);
    return NC_NOERR;
}

static bool should_keep_values(const struct ncref_read_call *call, const struct ncref_entry *entry)
{
    const struct ncref_cache *cache = entry->cache;
    if (!call->destination)
        return false;
    if (entry->was_read && !call->is_larger_than_cache &&
        cache->kept_bytes + entry->cell.grid->cell_bytes <= cache->limit_bytes / 2)
        return true;
    struct ncref_box box;
    struct ncref_scatter scatter;
    ncref_cell_box(&entry->cell, &box);
    ncref_scatter_plan(&scatter, call->destination, &box);
    return !scatter.takes_all;
}

int ncref_use_add(struct ncref_read_call *call, struct ncref_entry *entry,
                  struct ncref_block *stored, struct ncref_error *err)
{
    struct use use = {.entry = entry, .call = call, .priority = NCREF_DEMAND, .stored = stored};
    use.keeps_values = should_keep_values(call, entry);
    entry->was_read = true;
    return add(use, err);
}

int ncref_use_in_background(struct ncref_entry *entry, enum ncref_priority priority,
                            struct ncref_error *err)
{
    return add((struct use){.entry = entry, .priority = priority, .keeps_values = true}, err);
}
