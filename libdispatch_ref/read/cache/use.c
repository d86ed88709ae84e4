#include "read/cache/use.h"

#include "base/stats.h"
#include "model/values.h"

#include <stdlib.h>
#include <string.h>

static bool must_wait(const struct ncref_entry *entry)
{
    return entry->state == NCREF_ENTRY_PENDING || entry->state == NCREF_ENTRY_DECODING;
}

static void schedule(struct ncref_use *use)
{
    if (must_wait(use->entry))
        ncref_list_append(&use->entry->waiters, &use->in_waiters);
    else
        ncref_engine_defer(&use->job, use->priority);
}

static void wake_waiters(struct ncref_entry *entry)
{
    NCREF_LIST_EACH (link, &entry->waiters) {
        ncref_list_remove(link);
        schedule(NCREF_CONTAINER_OF(link, struct ncref_use, in_waiters));
    }
}

void ncref_use_end(struct ncref_use *use, const struct ncref_error *failure)
{
    struct ncref_cache *cache = use->entry->var_cache->cache;
    ncref_list_remove(&use->in_waiters);
    ncref_budget_refund(cache->budget, use->reserved_bytes);
    if (use->kind->end)
        use->kind->end(use, failure);
    ncref_entry_unpin(use->entry);
    if (!use->kind->deliver)
        ncref_background_end(&cache->background);
    free(use);
}

void ncref_entry_fail(struct ncref_entry *entry, const struct ncref_error *cause)
{
    ncref_entry_pin(entry);
    NCREF_LIST_EACH (link, &entry->waiters)
        ncref_use_end(NCREF_CONTAINER_OF(link, struct ncref_use, in_waiters), cause);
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
        if (NCREF_CONTAINER_OF(link, struct ncref_use, in_waiters)->kind->deliver)
            return true;
    }
    return false;
}

void ncref_entry_arrive(struct ncref_entry *entry, enum ncref_entry_state state)
{
    entry->state = state;
    wake_waiters(entry);
    ncref_entry_touch(entry);
}

/* Plain values in a reply's own memory become the entry's values where they lie. */
static bool decodes_in_place(const struct ncref_entry *entry)
{
    const struct ncref_cell *cell = &entry->cell;
    return cell->grid->is_raw && cell->part != NCREF_PART_PAGE && entry->body &&
           (cell->grid->split_axis >= 0 || entry->length == cell->grid->chunk_bytes);
}

int ncref_entry_decode(const struct ncref_entry *entry, struct ncref_block *decoded,
                       struct ncref_error *err)
{
    const struct ncref_grid *grid = entry->cell.grid;
    const struct ncref_chunk_index *index = grid->segment->index;
    if (entry->cell.part == NCREF_PART_PAGE)
        return index->ops->parse_page(index, entry->cell.chunk, entry->bytes, entry->length,
                                      decoded, err);
    ncref_stats_add(NCREF_COUNT_CHUNKS_DECODED, 1);
    if (!decodes_in_place(entry) && grid->split_axis < 0)
        return ncref_values_decode(grid->var, grid->segment, entry->cell.chunk, entry->bytes,
                                   entry->length, decoded, err);
    if (!entry->body) {
        NCREF_TRY(ncref_block_resize(decoded, entry->length, err));
        memcpy(decoded->data, entry->bytes, entry->length);
    }
    uint8_t *values = entry->body
                          ? entry->body->block.data + (entry->bytes - entry->body->block.data)
                          : decoded->data;
    const struct ncref_dtype *dtype = &grid->segment->layout->dtype;
    if (dtype->size > 1 && dtype->big_endian)
        ncref_swap_bytes(values, values, entry->length / dtype->size, dtype->size);
    return NC_NOERR;
}

/* Gives the lock up meanwhile. */
static int decode_and_keep(struct ncref_use *use, struct ncref_error *err)
{
    struct ncref_entry *entry = use->entry;
    struct ncref_block decoded = {0};
    entry->state = NCREF_ENTRY_DECODING;
    ncref_engine_unlock();
    int status = ncref_entry_decode(entry, &decoded, err);
    ncref_engine_lock();
    if (status != NC_NOERR) {
        ncref_block_reset(&decoded);
        entry->state = NCREF_ENTRY_STORED; /* uses already on the pool fail by themselves */
        return status;
    }
    ncref_budget_refund(ncref_entry_budget(entry), use->reserved_bytes);
    use->reserved_bytes = 0;
    ncref_budget_charge(ncref_entry_budget(entry), decoded.capacity);
    entry->decoded = decoded;
    entry->values = decoded.data ? decoded.data : entry->bytes;
    entry->state = NCREF_ENTRY_DECODED;
    wake_waiters(entry);
    return NC_NOERR;
}

static int serve(struct ncref_use *use, struct ncref_error *err)
{
    const struct ncref_entry *entry = use->entry;
    bool needs_values =
        use->keeps_values || entry->cell.grid->split_axis >= 0 || decodes_in_place(entry);
    if (entry->state == NCREF_ENTRY_STORED && needs_values && entry->cell.part != NCREF_PART_STORED)
        NCREF_TRY(decode_and_keep(use, err));
    return use->kind->deliver ? use->kind->deliver(use, err) : NC_NOERR;
}

static void run(struct ncref_job *job)
{
    struct ncref_use *use = NCREF_CONTAINER_OF(job, struct ncref_use, job);
    struct ncref_entry *entry = use->entry;
    struct ncref_error err;
    ncref_engine_lock();
    bool is_needed = use->kind->is_needed(use);
    if (is_needed && must_wait(entry)) {
        schedule(use);
    } else if (is_needed && serve(use, &err) != NC_NOERR) {
        entry->var_cache->cache->name_origin(entry, &err);
        ncref_entry_fail(entry, &err);
        ncref_use_end(use, &err);
    } else {
        ncref_use_end(use, NULL);
    }
    ncref_engine_unlock();
}

struct ncref_use *ncref_use_new(const struct ncref_use_kind *kind, struct ncref_entry *entry,
                                enum ncref_priority priority, bool keeps_values)
{
    struct ncref_use *use = malloc(kind->size);
    if (!use)
        return NULL;
    *use = (struct ncref_use){.job.run = run,
                              .kind = kind,
                              .entry = entry,
                              .priority = priority,
                              .keeps_values = keeps_values};
    if (keeps_values && !entry->values && !entry->cell.grid->is_raw &&
        entry->cell.part != NCREF_PART_PAGE) {
        use->reserved_bytes = ncref_block_footprint(ncref_cell_bytes(&entry->cell));
        ncref_budget_charge(ncref_entry_budget(entry), use->reserved_bytes);
    }
    ncref_entry_pin(entry);
    if (!kind->deliver)
        entry->var_cache->cache->background.count++;
    schedule(use);
    return use;
}
