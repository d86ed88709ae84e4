#include "read/ahead/stream.h"

#include "base/pool.h"
#include "read/cache/use.h"

#include <stdlib.h>

#define WIDEST_WINDOW (256 * NCREF_MIB)

/* A chunk that needs a request of its own takes up a connection, however small it is. */
#define REQUEST_COST (64 * NCREF_KIB)
#define ENTRY_COST NCREF_KIB
/* Local reads have no round trip to hide. */
#define LOCAL_COST_FACTOR 16

/* Handing less than this to another thread costs more than decoding it. */
#define LEAST_SHARED_BYTES (16 * NCREF_KIB)
#define NEAR_BYTES_PER_THREAD NCREF_MIB

static size_t readers_with_queues;

struct ncref_stream *ncref_stream_for(struct ncref_ahead *ahead, struct ncref_var_cache *var_cache)
{
    struct ncref_stream *stream = var_cache->stream;
    if (!stream && ahead->mode != NCREF_READAHEAD_OFF && (stream = calloc(1, sizeof *stream))) {
        stream->ahead = ahead;
        stream->var_cache = var_cache;
        ncref_list_init(&stream->near);
        ncref_list_init(&stream->far);
    }
    return var_cache->stream = stream;
}

void ncref_streams_abandon_all(void)
{
    readers_with_queues = 0;
}

size_t ncref_ahead_widest_window(const struct ncref_ahead *ahead)
{
    size_t sharers = readers_with_queues + (ahead->cost == 0);
    return ncref_min(ncref_budget_bytes(ahead->fetcher->cache->budget) / (2 + 2 * sharers),
                     WIDEST_WINDOW);
}

/* Read-ahead has a limit of its own, so its entries do not count against their variable's. */
static void enqueue(struct ncref_stream *stream, struct ncref_ahead_entry *entry, size_t cost)
{
    readers_with_queues += stream->ahead->cost == 0;
    stream->ahead->cost += cost;
    stream->queued++;
    ncref_list_append(&stream->far, &entry->in_queue);
    entry->stream = stream;
    entry->cost = cost;
    entry->step = stream->steps;
    entry->fetched.cached.is_exempt = true;
}

static void dequeue(struct ncref_ahead_entry *entry)
{
    struct ncref_stream *stream = entry->stream;
    stream->ahead->cost -= entry->cost;
    readers_with_queues -= stream->ahead->cost == 0;
    stream->near_bytes -= entry->is_near ? ncref_cell_bytes(&entry->fetched.cached.cell) : 0;
    stream->queued--;
    ncref_list_remove(&entry->in_queue);
    entry->stream = NULL;
    entry->is_near = false;
    entry->fetched.cached.is_exempt = false;
}

void ncref_stream_remove(struct ncref_ahead_entry *entry, bool is_hit)
{
    if (!entry->stream)
        return;
    entry->stream->hits += is_hit;
    entry->stream->wasted += !is_hit;
    dequeue(entry);
}

/* `items_before` is how many the batch had before the entry was located. */
static size_t cost_of(const struct ncref_entry *entry, const struct ncref_batch *batch,
                      size_t items_before)
{
    if (ncref_fetch_entry_of(entry)->page)
        return ncref_cell_bytes(&entry->cell) / 2 + ENTRY_COST;
    if (batch->count == items_before)
        return entry->length + ENTRY_COST;
    const struct ncref_fetch_item *item = &batch->items[batch->count - 1];
    const struct ncref_fetch_item *before = batch->count > 1 ? item - 1 : NULL;
    if (item->target->is_local)
        return item->length * LOCAL_COST_FACTOR + ENTRY_COST;
    if (!before || before->target != item->target)
        return item->length + REQUEST_COST;
    /* A gap is either fetched too, or costs a request. One that runs backwards counts as well. */
    uint64_t gap = item->offset >= before->offset ? item->offset - before->offset - before->length
                                                  : before->offset - item->offset - item->length;
    return item->length + ncref_min(gap, REQUEST_COST) + ENTRY_COST;
}

/* Read-ahead leaves an eighth of the budget to what the program asks for. */
static bool make_room(const struct ncref_stream *stream, size_t bytes)
{
    const struct ncref_cache *cache = stream->var_cache->cache;
    return ncref_cache_make_room(cache, bytes + ncref_budget_bytes(cache->budget) / 8);
}

bool ncref_stream_request(struct ncref_stream *stream, const struct ncref_cell *cell,
                          struct ncref_batch *batch)
{
    struct ncref_entry *entry = ncref_cache_find(stream->var_cache, cell);
    if (entry && entry->was_read)
        return true;
    size_t items_before = batch->count;
    bool is_new = !entry;
    if (is_new && (!make_room(stream, ncref_cell_bytes(cell)) ||
                   !(entry = ncref_cache_add(stream->var_cache, cell))))
        return false;
    struct ncref_ahead_entry *own = ncref_ahead_entry_of(entry);
    bool was_queued = own->stream;
    ncref_entry_pin(entry);
    if (was_queued)
        dequeue(own);
    if (is_new)
        ncref_locate(entry, batch);
    bool is_queued = !entry->is_dropped;
    if (is_queued)
        enqueue(stream, own, was_queued ? own->cost : cost_of(entry, batch, items_before));
    ncref_entry_unpin(entry);
    return is_queued;
}

static struct ncref_ahead_entry *first_of(const struct ncref_link *list)
{
    return ncref_list_is_empty(list)
               ? NULL
               : NCREF_CONTAINER_OF(list->next, struct ncref_ahead_entry, in_queue);
}

void ncref_stream_retire(struct ncref_stream *stream, uint64_t step)
{
    for (;;) {
        struct ncref_ahead_entry *first = first_of(&stream->near);
        first = first ? first : first_of(&stream->far);
        if (!first || first->step >= step)
            return;
        ncref_stream_remove(first, false);
        if (first->fetched.cached.state == NCREF_ENTRY_PENDING)
            ncref_entry_discard(&first->fetched.cached);
        else
            ncref_entry_touch(&first->fetched.cached);
    }
}

static bool is_still_near(const struct ncref_use *use)
{
    return ncref_ahead_entry_of(use->entry)->is_near;
}

void ncref_stream_decode_ahead(struct ncref_stream *stream)
{
    static const struct ncref_use_kind kind = {.size = sizeof(struct ncref_use),
                                               .is_needed = is_still_near};
    struct ncref_ahead_entry *next = first_of(&stream->far);
    size_t threads = ncref_pool_threads();
    if (!next || threads == 1 || next->fetched.cached.cell.grid->is_raw)
        return;
    uint64_t cell_bytes = ncref_cell_bytes(&next->fetched.cached.cell);
    uint64_t read_bytes = stream->read_cells * cell_bytes;
    if (read_bytes < LEAST_SHARED_BYTES)
        return;
    /* Little, so that the same few blocks go round and stay in the processor's cache. */
    uint64_t limit = ncref_min(16 * read_bytes, threads * NEAR_BYTES_PER_THREAD);
    limit = ncref_max(limit, ncref_max(2 * read_bytes, 2 * threads * cell_bytes));
    limit = ncref_min(limit, ncref_ahead_widest_window(stream->ahead));
    if (stream->near_bytes > limit - limit / 4)
        return;
    while ((next = first_of(&stream->far))) {
        struct ncref_entry *entry = &next->fetched.cached;
        cell_bytes = ncref_cell_bytes(&entry->cell);
        ncref_entry_pin(entry);
        bool fits = stream->near_bytes + cell_bytes <= limit && make_room(stream, 2 * cell_bytes) &&
                    ncref_use_new(&kind, entry, NCREF_AHEAD, true);
        if (fits) {
            ncref_list_remove(&next->in_queue);
            ncref_list_append(&stream->near, &next->in_queue);
            next->is_near = true;
            stream->near_bytes += cell_bytes;
        }
        ncref_entry_unpin(entry);
        if (!fits)
            return;
    }
}
