#include "read/deliver.h"

#include "base/stats.h"
#include "model/values.h"
#include "read/cache/use.h"

#include <string.h>

struct delivery {
    struct ncref_use use;
    struct ncref_read_call *call;
    struct ncref_link in_call;
    struct ncref_block *stored; /* takes the bytes, if the call has no buffer */
};

/* Runs without the lock. `values` is null if the entry's bytes are to be decoded on the way. */
static int copy_values(const struct delivery *delivery, bool is_absent, const void *values,
                       struct ncref_error *err)
{
    static const union ncref_value zero;
    const struct ncref_entry *entry = delivery->use.entry;
    const struct ncref_grid *grid = entry->cell.grid;
    struct ncref_box box;
    struct ncref_scatter scatter;
    ncref_cell_box(&entry->cell, &box);
    ncref_scatter_plan(&scatter, delivery->call->buffer, &box);
    if (is_absent)
        return ncref_scatter_constant(&scatter,
                                      entry->reads_as_zero ? &zero : &grid->segment->absent);
    if (values)
        return ncref_scatter_values(&scatter, values);
    if (ncref_scatter_is_direct(&scatter, &box)) {
        ncref_stats_add(NCREF_COUNT_CHUNKS_DECODED, 1);
        return ncref_values_decode_into(grid->var, grid->segment, entry->cell.chunk, entry->bytes,
                                        entry->length, scatter.to, err);
    }
    struct ncref_block decoded = {0};
    int status = ncref_entry_decode(entry, &decoded, err);
    if (status == NC_NOERR)
        status = ncref_scatter_values(&scatter, decoded.data);
    ncref_block_reset(&decoded);
    return status;
}

static int copy_stored(const struct delivery *delivery, struct ncref_error *err)
{
    NCREF_TRY(ncref_block_resize(delivery->stored, delivery->use.entry->length, err));
    memcpy(delivery->stored->data, delivery->use.entry->bytes, delivery->use.entry->length);
    return NC_NOERR;
}

/* Gives the lock up meanwhile. */
static int copy_out(const struct delivery *delivery, struct ncref_error *err)
{
    struct ncref_entry *entry = delivery->use.entry;
    bool is_absent = entry->state == NCREF_ENTRY_ABSENT;
    if (is_absent && entry->var_cache->cache->dataset->settings->strict == NCREF_STRICT_ON)
        return NCREF_FAIL(err, NCREF_EMISSING, "the chunk is absent, and STRICT is on");
    if (is_absent && delivery->stored)
        return NC_NOERR;
    entry->var_cache->cache->absent_reads += is_absent;
    const void *values = entry->values;
    ncref_engine_unlock();
    int status = delivery->stored ? copy_stored(delivery, err)
                                  : copy_values(delivery, is_absent, values, err);
    ncref_engine_lock();
    delivery->call->is_out_of_range |= status == NC_ERANGE;
    if (status == NC_ENOMEM) /* a converter leaves no message */
        return NCREF_FAIL_MEMORY(err);
    return status == NC_ERANGE ? NC_NOERR : status;
}

/* An entry keeps its values if the program is likely to come back for more of them. Otherwise it
 * keeps its bytes, which are fewer, and the memory of its values serves the next cell. */
static void shed_memory(const struct delivery *delivery)
{
    struct ncref_entry *entry = delivery->use.entry;
    struct ncref_var_cache *var_cache = entry->var_cache;
    if (entry->pins > 1 || entry->is_dropped)
        return;
    if (delivery->stored) {
        ncref_entry_drop(entry);
    } else if (!delivery->use.keeps_values && delivery->call->is_larger_than_cache &&
               !entry->is_refetch) {
        ncref_entry_evict(entry);
    } else if (entry->bytes && entry->decoded.data) {
        if (delivery->use.keeps_values)
            ncref_entry_release_bytes(entry);
        else
            ncref_entry_release_values(entry);
    }
    if (var_cache->last == entry && entry->values && var_cache->var->type != NC_STRING)
        ncref_shortcut_try_set(&var_cache->shortcut, &entry->cell, entry->values);
}

static int deliver(struct ncref_use *use, struct ncref_error *err)
{
    const struct delivery *delivery = NCREF_CONTAINER_OF(use, struct delivery, use);
    NCREF_TRY(copy_out(delivery, err));
    shed_memory(delivery);
    return NC_NOERR;
}

static bool is_needed(const struct ncref_use *use)
{
    return NCREF_CONTAINER_OF(use, struct delivery, use)->call->status == NC_NOERR;
}

static void fail_call(struct ncref_read_call *call, const struct ncref_entry *entry,
                      const struct ncref_error *cause)
{
    const struct ncref_layout *layout = entry->cell.grid->segment->layout;
    const struct ncref_var *var = entry->var_cache->var;
    struct ncref_buf key = {0};
    if (layout && !layout->unreadable) {
        ncref_buf_puts(&key, ", chunk ");
        ncref_chunk_key(layout, entry->cell.chunk, &key);
    }
    *call->err = *cause;
    ncref_error_prefix(call->err, "variable %s%s%s%s", var->group->parent ? var->group->path : "",
                       var->group->parent ? "/" : "", var->name, key.data ? key.data : "");
    ncref_buf_reset(&key);
    call->status = cause->code;
    ncref_pool_notify();
}

void ncref_read_call_count_down(struct ncref_read_call *call)
{
    if (--call->pending == call->wake_at)
        ncref_pool_notify();
}

static void end(struct ncref_use *use, const struct ncref_error *failure)
{
    struct delivery *delivery = NCREF_CONTAINER_OF(use, struct delivery, use);
    if (failure && is_needed(use))
        fail_call(delivery->call, use->entry, failure);
    ncref_list_remove(&delivery->in_call);
    ncref_read_call_count_down(delivery->call);
}

static bool should_keep_values(const struct ncref_read_call *call, const struct ncref_entry *entry)
{
    const struct ncref_var_cache *var_cache = entry->var_cache;
    if (!call->buffer)
        return false;
    if (entry->was_read && !call->is_larger_than_cache &&
        var_cache->kept_bytes + ncref_cell_bytes(&entry->cell) <= var_cache->limit_bytes / 2)
        return true;
    struct ncref_box box;
    struct ncref_scatter scatter;
    ncref_cell_box(&entry->cell, &box);
    ncref_scatter_plan(&scatter, call->buffer, &box);
    return !scatter.takes_all;
}

bool ncref_read_call_add(struct ncref_read_call *call, struct ncref_entry *entry,
                         struct ncref_block *stored)
{
    static const struct ncref_use_kind kind = {
        .size = sizeof(struct delivery), .is_needed = is_needed, .deliver = deliver, .end = end};
    struct ncref_use *use =
        ncref_use_new(&kind, entry, NCREF_DEMAND, should_keep_values(call, entry));
    if (!use)
        return false;
    struct delivery *delivery = NCREF_CONTAINER_OF(use, struct delivery, use);
    delivery->call = call;
    delivery->stored = stored;
    ncref_list_append(&call->deliveries, &delivery->in_call);
    call->pending++;
    entry->was_read = true;
    return true;
}

void ncref_read_call_abandon(struct ncref_read_call *call)
{
    NCREF_LIST_EACH (link, &call->deliveries) {
        struct ncref_use *use = &NCREF_CONTAINER_OF(link, struct delivery, in_call)->use;
        struct ncref_entry *entry = use->entry;
        if (!ncref_link_is_listed(&use->in_waiters))
            continue;
        ncref_entry_pin(entry);
        ncref_use_end(use, NULL);
        if (entry->state == NCREF_ENTRY_PENDING && !ncref_entry_is_awaited(entry))
            ncref_entry_discard(entry);
        ncref_entry_unpin(entry);
    }
}
