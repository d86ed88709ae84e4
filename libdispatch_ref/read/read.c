/* A read: each cell that it touches gets a delivery, in waves that fit the budget. */
#include "read/reader.h"

#include "base/pool.h"
#include "base/traps.h"
#include "read/fetch/locate.h"
#include "read/prefault.h"
#include "read/state.h"

/* Enough to keep every connection and core busy. */
#define MOST_WAVE_CELLS 65536
#define MOST_WAVE_BYTES NCREF_GIB

struct plan {
    struct ncref_read_call call;
    struct ncref_reader *reader;
    struct ncref_var_cache *var_cache;
    struct ncref_batch batch;
    struct ncref_hit_counts found;
    size_t scratch_count; /* cells that threads may be decoding at once, outside the cache */
    size_t scratch_bytes;
    struct ncref_traps traps;
};

static bool has_drained(const void *argument)
{
    const struct ncref_read_call *call = argument;
    return call->pending <= call->wake_at;
}

static bool has_drained_or_failed(const void *argument)
{
    return has_drained(argument) || ((const struct ncref_read_call *)argument)->status != NC_NOERR;
}

/* Helps the pool, with the lock given up, until at most `pending` of the call's jobs remain. */
static void wait_for(struct plan *plan, size_t pending, bool (*finished)(const void *))
{
    ncref_batch_submit(&plan->batch);
    plan->call.wake_at = pending;
    struct ncref_job *job = ncref_engine_take_job();
    ncref_engine_unlock();
    if (job)
        job->run(job);
    ncref_pool_help_until(finished, &plan->call);
    ncref_engine_lock();
}

static size_t scratch_needed(const struct plan *plan, const struct ncref_cell *cell)
{
    size_t threads = ncref_min(ncref_pool_threads(), plan->call.pending + 1);
    return plan->scratch_count < threads && !cell->grid->is_raw ? ncref_cell_bytes(cell) : 0;
}

/* Waits until a new cell fits. One that does not fit even by itself is admitted alone. */
static void make_room(struct plan *plan, const struct ncref_cell *cell)
{
    struct ncref_read_call *call = &plan->call;
    size_t cell_bytes =
        ncref_block_footprint(ncref_cell_bytes(cell)) + plan->reader->cache.entry_bytes;
    size_t wave_cells = ncref_min(MOST_WAVE_CELLS, MOST_WAVE_BYTES / cell_bytes + 2);
    while (call->status == NC_NOERR) {
        bool fits = ncref_cache_make_room(&plan->reader->cache,
                                          2 * cell_bytes + scratch_needed(plan, cell));
        if (call->pending == 0 || (fits && call->pending < wave_cells))
            break;
        wait_for(plan, call->pending - ncref_ceil_div(call->pending, 4), has_drained_or_failed);
    }
}

static void add_cell(struct plan *plan, const struct ncref_cell *cell, struct ncref_block *stored,
                     bool is_last)
{
    struct ncref_read_call *call = &plan->call;
    struct ncref_entry *entry = ncref_cache_find(plan->var_cache, cell);
    if (!entry || !entry->values) {
        if (entry) /* so that the room is not made at its own cost */
            ncref_entry_pin(entry);
        make_room(plan, cell);
        if (entry)
            ncref_entry_unpin(entry);
        entry = ncref_cache_find(plan->var_cache, cell);
        size_t scratch = scratch_needed(plan, cell);
        ncref_budget_charge(plan->reader->cache.budget, scratch);
        plan->scratch_bytes += scratch;
        plan->scratch_count += scratch > 0;
    }
    if (call->status != NC_NOERR)
        return;
    bool is_new = !entry;
    if (is_new && !(entry = ncref_cache_add(plan->var_cache, cell))) {
        call->status = NCREF_FAIL_MEMORY(call->err);
        return;
    }
    ncref_entry_pin(entry);
    if (!stored)
        ncref_ahead_note_use(&plan->reader->ahead, entry, is_new, &plan->found);
    if (is_last)
        ncref_cache_set_last(plan->var_cache, entry);
    if (!ncref_read_call_add(call, entry, stored)) {
        call->status = NCREF_FAIL_MEMORY(call->err);
        if (is_new)
            ncref_entry_drop(entry);
    } else if (is_new) {
        ncref_locate(entry, &plan->batch);
    }
    ncref_entry_unpin(entry);
}

static void begin(struct plan *plan, struct ncref_reader *reader, const struct ncref_var *var,
                  const struct ncref_read_buffer *buffer, struct ncref_error *err)
{
    *plan = (struct plan){.call = {.buffer = buffer, .err = err},
                          .reader = reader,
                          .batch.fetcher = &reader->fetcher};
    ncref_list_init(&plan->call.deliveries);
    ncref_traps_hold(&plan->traps);
    ncref_engine_lock();
    plan->var_cache = ncref_cache_for(&reader->cache, var);
    if (!plan->var_cache)
        plan->call.status = NCREF_FAIL_MEMORY(err);
}

/* Returns only when no job can touch the caller's memory any more. */
static int end(struct plan *plan)
{
    struct ncref_read_call *call = &plan->call;
    wait_for(plan, 0, has_drained_or_failed);
    while (call->pending > 0) {
        ncref_read_call_abandon(call);
        wait_for(plan, 0, has_drained);
    }
    ncref_budget_refund(plan->reader->cache.budget, plan->scratch_bytes);
    ncref_engine_unlock();
    ncref_traps_restore(&plan->traps);
    return call->status == NC_NOERR && call->is_out_of_range ? NC_ERANGE : call->status;
}

/* Out of line, so that the large frame costs the short cut nothing. */
__attribute__((noinline)) static int read_cells(struct ncref_reader *reader,
                                                const struct ncref_var *var,
                                                const struct ncref_slab *slab, nc_type type,
                                                void *values, struct ncref_error *err)
{
    if (var->load)
        NCREF_TRY(var->load(&var, err));
    struct ncref_read_buffer buffer;
    ncref_read_buffer_init(&buffer, var, slab, type, values);
    if (type == NC_STRING)
        ncref_read_buffer_null_strings(&buffer, false);

    struct plan plan;
    struct ncref_prefault prefault;
    begin(&plan, reader, var, &buffer, err);
    if (plan.var_cache) {
        plan.call.is_larger_than_cache =
            buffer.elements * buffer.source_size > plan.var_cache->limit_bytes;
        struct ncref_walk walk;
        struct ncref_cell cell;
        ncref_walk_start(&walk, plan.var_cache->grids, &buffer.selection);
        while (plan.call.status == NC_NOERR && ncref_walk_next(&walk, &cell))
            add_cell(&plan, &cell, NULL, !walk.grid);
        ncref_batch_submit(&plan.batch);
    }
    if (plan.call.status == NC_NOERR) {
        ncref_ahead_after_read(&reader->ahead, plan.var_cache, &buffer.selection, &plan.found);
        if (!slab->map && plan.found.misses > 0)
            ncref_prefault_start(&prefault, &plan.call);
    }
    int status = end(&plan);
    if (status != NC_NOERR && type == NC_STRING)
        ncref_read_buffer_null_strings(&buffer, true);
    return status;
}

int ncref_read(struct ncref_reader *reader, const struct ncref_var *var,
               const struct ncref_slab *slab, nc_type type, void *values, struct ncref_error *err)
{
    struct ncref_var_cache *var_cache = ncref_cache_peek(&reader->cache, var);
    int status;
    if (var_cache && ncref_shortcut_read(&var_cache->shortcut, var, slab, type, values, &status))
        return status;
    return read_cells(reader, var, slab, type, values, err);
}

int ncref_read_stored(struct ncref_reader *reader, const struct ncref_var *var,
                      const struct ncref_segment *segment, const uint64_t *chunks, size_t count,
                      struct ncref_block *stored, struct ncref_error *err)
{
    for (size_t i = 0; i < count; i++)
        stored[i] = (struct ncref_block){0};
    struct plan plan;
    begin(&plan, reader, var, NULL, err);
    for (size_t i = 0; plan.var_cache && i < count && plan.call.status == NC_NOERR; i++) {
        const struct ncref_grid *grid = &plan.var_cache->grids[segment - var->segments];
        add_cell(&plan, &(struct ncref_cell){grid, chunks[i], NCREF_PART_STORED}, &stored[i],
                 false);
    }
    int status = end(&plan);
    for (size_t i = 0; status != NC_NOERR && i < count; i++)
        ncref_block_reset(&stored[i]);
    return status;
}
