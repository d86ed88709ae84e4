#include "read/stream.h"

#include "base/pool.h"
#include "read/cache.h"
#include "read/use.h"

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

void ncref_streams_forget_all(void)
{
    readers_with_queues = 0;
}

size_t ncref_stream_widest_window(const struct ncref_reader *reader)
{
    size_t sharers = readers_with_queues + (reader->now.ahead_cost == 0);
    return ncref_min(ncref_budget_bytes(reader->budget) / (2 + 2 * sharers), WIDEST_WINDOW);
}

static void enqueue(struct ncref_entry *entry, size_t cost)
{
    struct ncref_stream *stream = &entry->cache->stream;
    struct ncref_activity *now = &entry->cache->reader->now;
    readers_with_queues += now->ahead_cost == 0;
    now->ahead_cost += cost;
    entry->ahead_cost = cost;
    entry->ahead_step = stream->steps;
    ncref_list_append(&stream->far, &entry->by_variable);
    stream->queued++;
}

static void dequeue(struct ncref_entry *entry)
{
    struct ncref_stream *stream = &entry->cache->stream;
    struct ncref_activity *now = &entry->cache->reader->now;
    now->ahead_cost -= entry->ahead_cost;
    readers_with_queues -= now->ahead_cost == 0;
    stream->near_bytes -= entry->is_near ? entry->cell.grid->cell_bytes : 0;
    stream->queued--;
    ncref_list_remove(&entry->by_variable);
    entry->ahead_cost = 0;
    entry->is_near = false;
}

void ncref_stream_forget(struct ncref_entry *entry)
{
    if (entry->ahead_cost == 0)
        return;
    entry->cache->stream.wasted++;
    dequeue(entry);
}

/* `wants_before` is how many the batch had before the entry was located. */
static size_t cost_of(const struct ncref_entry *entry, const struct ncref_batch *batch,
                      size_t wants_before)
{
    if (entry->index)
        return entry->cell.grid->cell_bytes / 2 + ENTRY_COST;
    if (batch->count == wants_before)
        return entry->length + ENTRY_COST;
    const struct ncref_want *want = &batch->wants[batch->count - 1];
    const struct ncref_want *before = batch->count > 1 ? want - 1 : NULL;
    if (want->target->is_local)
        return want->length * LOCAL_COST_FACTOR + ENTRY_COST;
    if (!before || before->target != want->target)
        return want->length + REQUEST_COST;
    /* A gap is either fetched too, or costs a request. One that runs backwards counts as well. */
    uint64_t gap = want->offset >= before->offset ? want->offset - before->offset - before->length
                                                  : before->offset - want->offset - want->length;
    return want->length + ncref_min(gap, REQUEST_COST) + ENTRY_COST;
}

bool ncref_stream_request(struct ncref_cache *cache, const struct ncref_cell *cell,
                          struct ncref_batch *batch)
{
    struct ncref_entry *entry = ncref_cache_find(cache, cell);
    if (entry && entry->was_read)
        return true;
    size_t cost = entry ? entry->ahead_cost : 0;
    size_t wants_before = batch->count;
    bool is_new = !entry;
    if (is_new && (!ncref_budget_make_room(cache->reader->budget,
                                           cell->grid->cell_bytes +
                                               ncref_budget_bytes(cache->reader->budget) / 8) ||
                   !(entry = ncref_cache_add(cache, cell))))
        return false;
    ncref_entry_pin(entry);
    if (cost > 0)
        dequeue(entry);
    if (is_new)
        ncref_locate(entry, batch);
    bool is_queued = !entry->is_orphan;
    if (is_queued)
        enqueue(entry, cost > 0 ? cost : cost_of(entry, batch, wants_before));
    ncref_entry_unpin(entry);
    return is_queued;
}

static struct ncref_entry *first_of(const struct ncref_link *list)
{
    return ncref_list_is_empty(list)
               ? NULL
               : NCREF_CONTAINER_OF(list->next, struct ncref_entry, by_variable);
}

void ncref_stream_retire(struct ncref_stream *stream, uint64_t step)
{
    for (;;) {
        struct ncref_entry *entry = first_of(&stream->near);
        entry = entry ? entry : first_of(&stream->far);
        if (!entry || entry->ahead_step >= step)
            return;
        ncref_stream_forget(entry);
        if (entry->state == NCREF_ENTRY_WANTED)
            ncref_entry_discard(entry);
        else
            ncref_entry_shelve(entry);
    }
}

void ncref_stream_consume(struct ncref_entry *entry)
{
    struct ncref_stream *stream = &entry->cache->stream;
    stream->hits++;
    dequeue(entry);
}

void ncref_stream_decode_ahead(struct ncref_cache *cache)
{
    struct ncref_stream *stream = &cache->stream;
    const struct ncref_entry *next = first_of(&stream->far);
    size_t threads = ncref_pool_threads();
    if (!next || threads == 1 || next->cell.grid->is_raw)
        return;
    uint64_t cell_bytes = next->cell.grid->cell_bytes;
    uint64_t read_bytes = stream->read_cells * cell_bytes;
    if (read_bytes < LEAST_SHARED_BYTES)
        return;
    /* Little, so that the same few blocks go round and stay in the processor's cache. */
    uint64_t limit = ncref_min(16 * read_bytes, threads * NEAR_BYTES_PER_THREAD);
    limit = ncref_max(limit, ncref_max(2 * read_bytes, 2 * threads * cell_bytes));
    limit = ncref_min(limit, ncref_stream_widest_window(cache->reader));
    if (stream->near_bytes > limit - limit / 4)
        return;
    struct ncref_error err;
    for (struct ncref_entry *entry; (entry = first_of(&stream->far));) {
        cell_bytes = entry->cell.grid->cell_bytes;
        ncref_entry_pin(entry);
        bool fits = stream->near_bytes + cell_bytes <= limit &&
                    ncref_budget_make_room(cache->reader->budget,
                                           2 * cell_bytes +
                                               ncref_budget_bytes(cache->reader->budget) / 8) &&
                    ncref_use_in_background(entry, NCREF_AHEAD, &err) == NC_NOERR;
        if (fits) {
            ncref_list_remove(&entry->by_variable);
            ncref_list_append(&stream->near, &entry->by_variable);
            entry->is_near = true;
            stream->near_bytes += cell_bytes;
        }
        ncref_entry_unpin(entry);
        if (!fits)
            return;
    }
}
