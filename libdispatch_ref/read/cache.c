#include "read/cache.h"

#include "base/block.h"
#include "base/stats.h"
#include "read/fetch.h"
#include "read/stream.h"

#include <sched.h>
#include <stdlib.h>

#define MOST_GAP_BYTES (128 * NCREF_MIB)
#define ALLOCATOR_OVERHEAD_BYTES 32
#define ENTRY_BYTES (sizeof(struct ncref_entry) + ALLOCATOR_OVERHEAD_BYTES)
#define GHOST_COUNT 256

/* Remembers an evicted cell. Had the limit been `evicted_bytes - mark`, it would still be there. */
struct ncref_ghost {
    uint64_t hash;
    uint64_t mark;
};

struct ncref_budget ncref_process_budget = {.by_age = NCREF_LIST_INIT(ncref_process_budget.by_age)};
static size_t all_used_bytes;

static size_t total_of(const struct ncref_budget *budget)
{
    return budget->total_bytes ? budget->total_bytes : ncref_memory_budget();
}

size_t ncref_budget_gap_bytes(const struct ncref_budget *budget)
{
    return ncref_min(total_of(budget) / 8, MOST_GAP_BYTES);
}

size_t ncref_budget_bytes(const struct ncref_budget *budget)
{
    size_t total = total_of(budget);
    return total - ncref_min(total / 8, ncref_blocks_idle_limit()) - ncref_budget_gap_bytes(budget);
}

void ncref_budget_charge(struct ncref_budget *budget, size_t bytes)
{
    budget->used_bytes += bytes;
    ncref_stats_note_cache(all_used_bytes += bytes);
}

void ncref_budget_refund(struct ncref_budget *budget, size_t bytes)
{
    budget->used_bytes -= bytes;
    ncref_stats_note_cache(all_used_bytes -= bytes);
}

void ncref_budget_forget(struct ncref_budget *budget)
{
    ncref_budget_refund(budget, budget->used_bytes);
    ncref_list_init(&budget->by_age);
}

/* Makes sure that the short cut does not point into the entry. False while a read is in there. */
static bool try_cool(struct ncref_entry *entry)
{
    struct ncref_cache *cache = entry->cache;
    return cache->last != entry || ncref_hot_try_set(&cache->hot, NULL, NULL);
}

bool ncref_budget_make_room(struct ncref_budget *budget, size_t bytes)
{
    size_t limit = ncref_budget_bytes(budget);
    struct ncref_link *link = budget->by_age.next;
    while (budget->used_bytes + bytes > limit && link != &budget->by_age) {
        struct ncref_entry *entry = NCREF_CONTAINER_OF(link, struct ncref_entry, by_age);
        link = link->next;
        if (!try_cool(entry))
            continue;
        ncref_stats_add(NCREF_COUNT_CHUNKS_EVICTED, 1);
        ncref_entry_drop(entry);
    }
    return budget->used_bytes + bytes <= limit;
}

struct ncref_body *ncref_body_new(struct ncref_budget *budget, struct ncref_block *block)
{
    struct ncref_body *body = malloc(sizeof *body);
    if (!body) {
        ncref_block_reset(block);
        return NULL;
    }
    *body = (struct ncref_body){*block, 1};
    *block = (struct ncref_block){0};
    ncref_budget_charge(budget, body->block.capacity);
    return body;
}

void ncref_body_release(struct ncref_budget *budget, struct ncref_body *body)
{
    if (!body || --body->users > 0)
        return;
    ncref_budget_refund(budget, body->block.capacity);
    ncref_block_reset(&body->block);
    free(body);
}

static uint64_t hash_of(const struct ncref_cell *cell)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15U;
    uint64_t hash = ((uintptr_t)cell->grid * multiplier + cell->chunk) * multiplier;
    hash = ((hash ^ hash >> 32) + cell->part) * multiplier;
    return hash ^ hash >> 32;
}

static struct ncref_entry **bucket_of(const struct ncref_activity *now,
                                      const struct ncref_cell *cell)
{
    return &now->buckets[hash_of(cell) & (now->bucket_count - 1)];
}

struct ncref_entry *ncref_cache_find(const struct ncref_cache *cache, const struct ncref_cell *cell)
{
    const struct ncref_activity *now = &cache->reader->now;
    struct ncref_entry *entry = now->entry_count > 0 ? *bucket_of(now, cell) : NULL;
    while (entry && (entry->cell.chunk != cell->chunk || entry->cell.part != cell->part ||
                     entry->cell.grid != cell->grid))
        entry = entry->next_in_bucket;
    return entry;
}

static void insert(struct ncref_activity *now, struct ncref_entry *entry)
{
    struct ncref_entry **bucket = bucket_of(now, &entry->cell);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static bool grow_buckets(struct ncref_activity *now)
{
    struct ncref_entry **old = now->buckets;
    size_t old_count = now->bucket_count;
    size_t count = ncref_max(old_count * 4, 64);
    struct ncref_entry **buckets = calloc(count, sizeof(struct ncref_entry *));
    if (!buckets)
        return false;
    now->buckets = buckets;
    now->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            struct ncref_entry *entry = old[i];
            old[i] = entry->next_in_bucket;
            insert(now, entry);
        }
    }
    free(old);
    return true;
}

static bool may_grow(const struct ncref_cache *cache)
{
    return ncref_reader_chosen_limit_locked(cache->reader, cache->var) == NCREF_LIMIT_NOT_CHOSEN;
}

/* A cell that the limit has just evicted is wanted again: the limit grows to what would have kept
 * it. The ghosts are only a sample, but any one of a loop's tells its whole working set. */
static bool grow_for_refetch(struct ncref_cache *cache, const struct ncref_cell *cell)
{
    uint64_t hash = hash_of(cell);
    struct ncref_ghost *ghost = cache->ghosts ? &cache->ghosts[hash % GHOST_COUNT] : NULL;
    if (!ghost || ghost->hash != hash || !may_grow(cache))
        return false;
    uint64_t needed = ncref_min(cache->evicted_bytes - ghost->mark, cache->reader->cap_bytes);
    cache->limit_bytes = ncref_max(cache->limit_bytes, needed);
    ghost->hash = 0;
    return true;
}

static void leave_ghost(const struct ncref_entry *entry, size_t bytes)
{
    struct ncref_cache *cache = entry->cache;
    if (!cache->ghosts && may_grow(cache))
        cache->ghosts = calloc(GHOST_COUNT, sizeof *cache->ghosts);
    uint64_t hash = hash_of(&entry->cell);
    struct ncref_ghost *ghost = cache->ghosts ? &cache->ghosts[hash % GHOST_COUNT] : NULL;
    /* An older ghost stays as long as the cap could have held it, since loops return to the oldest.
     */
    if (ghost && (!ghost->hash || cache->evicted_bytes - ghost->mark > cache->reader->cap_bytes))
        *ghost = (struct ncref_ghost){hash, cache->evicted_bytes - cache->limit_bytes};
    cache->evicted_bytes += bytes;
}

struct ncref_entry *ncref_cache_add(struct ncref_cache *cache, const struct ncref_cell *cell)
{
    struct ncref_activity *now = &cache->reader->now;
    if (now->entry_count >= now->bucket_count && !grow_buckets(now))
        return NULL;
    struct ncref_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct ncref_entry){.cell = *cell, .cache = cache, .state = NCREF_ENTRY_WANTED};
    entry->is_refetch = grow_for_refetch(cache, cell);
    ncref_list_init(&entry->dependents);
    ncref_list_init(&entry->waiters);
    insert(now, entry);
    now->entry_count++;
    ncref_budget_charge(entry->cache->reader->budget, ENTRY_BYTES);
    return entry;
}

static size_t size_of(const struct ncref_entry *entry)
{
    return ENTRY_BYTES + (entry->body ? entry->length : 0) + entry->decoded.size;
}

static void unshelve(struct ncref_entry *entry)
{
    ncref_list_remove(&entry->by_age);
    if (entry->kept_bytes == 0)
        return;
    ncref_list_remove(&entry->by_variable);
    entry->cache->kept_bytes -= entry->kept_bytes;
    entry->kept_bytes = 0;
}

void ncref_entry_evict(struct ncref_entry *entry)
{
    leave_ghost(entry, size_of(entry));
    ncref_stats_add(NCREF_COUNT_CHUNKS_EVICTED, 1);
    ncref_entry_drop(entry);
}

void ncref_cache_trim(struct ncref_cache *cache)
{
    NCREF_LIST_EACH (link, &cache->kept) {
        if (cache->kept_bytes <= cache->limit_bytes)
            break;
        ncref_entry_evict(NCREF_CONTAINER_OF(link, struct ncref_entry, by_variable));
    }
}

void ncref_entry_shelve(struct ncref_entry *entry)
{
    if (entry->pins > 0 || entry->state == NCREF_ENTRY_WANTED)
        return;
    unshelve(entry);
    ncref_list_append(&entry->cache->reader->budget->by_age, &entry->by_age);
    struct ncref_cache *cache = entry->cache;
    if (entry == cache->last || entry->ahead_cost > 0 || entry->cell.part == NCREF_PART_INDEX)
        return;
    ncref_list_append(&cache->kept, &entry->by_variable);
    entry->kept_bytes = size_of(entry);
    cache->kept_bytes += entry->kept_bytes;
    ncref_cache_trim(cache);
}

void ncref_cache_set_last(struct ncref_cache *cache, struct ncref_entry *entry)
{
    struct ncref_entry *before = cache->last;
    if (before == entry || (before && !try_cool(before)))
        return;
    cache->last = entry;
    if (before)
        ncref_entry_shelve(before);
}

void ncref_entry_set_values(struct ncref_entry *entry, struct ncref_block *decoded)
{
    entry->decoded = *decoded;
    entry->values = decoded->data;
    entry->state = NCREF_ENTRY_DECODED;
    ncref_budget_charge(entry->cache->reader->budget, decoded->capacity);
    *decoded = (struct ncref_block){0};
}

static void free_values(struct ncref_entry *entry)
{
    ncref_budget_refund(entry->cache->reader->budget, entry->decoded.capacity);
    ncref_block_reset(&entry->decoded);
    entry->values = NULL;
}

void ncref_entry_release_values(struct ncref_entry *entry)
{
    if (!try_cool(entry))
        return;
    free_values(entry);
    entry->state = NCREF_ENTRY_STORED;
}

void ncref_entry_release_bytes(struct ncref_entry *entry)
{
    ncref_body_release(entry->cache->reader->budget, entry->body);
    entry->body = NULL;
    entry->bytes = NULL;
}

static void free_entry(struct ncref_entry *entry)
{
    free_values(entry);
    ncref_entry_release_bytes(entry);
    ncref_budget_refund(entry->cache->reader->budget, ENTRY_BYTES);
    free(entry);
}

void ncref_entry_pin(struct ncref_entry *entry)
{
    if (entry->pins++ == 0)
        unshelve(entry);
}

void ncref_entry_unpin(struct ncref_entry *entry)
{
    if (--entry->pins == 0 && entry->is_orphan)
        free_entry(entry);
    else
        ncref_entry_shelve(entry);
}

static void remove_from_bucket(struct ncref_entry *entry)
{
    struct ncref_activity *now = &entry->cache->reader->now;
    struct ncref_entry **place = bucket_of(now, &entry->cell);
    while (*place != entry)
        place = &(*place)->next_in_bucket;
    *place = entry->next_in_bucket;
    now->entry_count--;
}

void ncref_entry_drop(struct ncref_entry *entry)
{
    if (entry->is_orphan)
        return;
    /* A read that is in the short cut needs no lock to leave it, and is about to. */
    while (!try_cool(entry))
        sched_yield();
    if (entry->cache->last == entry)
        entry->cache->last = NULL;
    remove_from_bucket(entry);
    unshelve(entry);
    ncref_stream_forget(entry);
    ncref_fetch_withdraw(entry);
    entry->is_orphan = true;
    if (entry->pins == 0)
        free_entry(entry);
}
