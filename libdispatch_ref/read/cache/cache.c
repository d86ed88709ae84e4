#include "read/cache/cache.h"

#include "base/stats.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define NOT_CHOSEN SIZE_MAX
#define ALLOCATOR_OVERHEAD_BYTES 32
#define GHOST_COUNT 256

/* A ghost remembers an evicted cell, as in an adaptive replacement cache. With a limit of
 * `evicted_bytes - mark`, the cell would still be cached. */
struct ncref_ghost {
    uint64_t hash;
    uint64_t mark;
};

int ncref_cache_init(struct ncref_cache *cache, struct ncref_error *err)
{
    cache->slots = calloc(cache->dataset->var_count + 1, sizeof *cache->slots);
    if (!cache->slots)
        return NCREF_FAIL_MEMORY(err);
    cache->chosen_limit_bytes = NOT_CHOSEN;
    for (size_t i = 0; i < cache->dataset->var_count; i++)
        cache->slots[i].chosen_limit_bytes = NOT_CHOSEN;
    return NC_NOERR;
}

void ncref_cache_abandon(struct ncref_cache *cache)
{
    ncref_budget_refund(cache->budget, cache->budget->used_bytes);
    ncref_list_init(&cache->budget->by_age);
    memset((void *)cache->budget->large_pages, 0, sizeof cache->budget->large_pages);
    cache->background = (struct ncref_background){0};
    cache->table = (struct ncref_entry_table){0};
    for (size_t i = 0; i < cache->dataset->var_count; i++)
        cache->slots[i].var_cache = NULL;
}

void ncref_cache_reset(struct ncref_cache *cache)
{
    for (size_t i = 0; i < cache->dataset->var_count; i++) {
        struct ncref_var_cache *var_cache = cache->slots[i].var_cache;
        if (var_cache) {
            free(var_cache->ghosts);
            free(var_cache->stream);
        }
        free(var_cache);
    }
    free(cache->slots);
    free((void *)cache->table.buckets);
}

static size_t chosen_limit(const struct ncref_cache *cache, const struct ncref_var *var)
{
    size_t own = cache->slots[var->index].chosen_limit_bytes;
    return own != NOT_CHOSEN ? own : cache->chosen_limit_bytes;
}

static size_t first_limit(const struct ncref_cache *cache, const struct ncref_var *var)
{
    size_t chosen = chosen_limit(cache, var);
    return chosen != NOT_CHOSEN ? chosen : cache->dataset->settings->cache_default_bytes;
}

struct ncref_var_cache *ncref_cache_for(struct ncref_cache *cache, const struct ncref_var *var)
{
    struct ncref_var_cache *made = ncref_cache_peek(cache, var);
    if (made)
        return made;
    made = calloc(1, sizeof *made + var->segment_count * sizeof *made->grids);
    if (!made)
        return NULL;
    made->cache = cache;
    made->var = var;
    made->limit_bytes = first_limit(cache, var);
    ncref_list_init(&made->kept);
    for (size_t i = 0; i < var->segment_count; i++)
        ncref_grid_init(&made->grids[i], var, &var->segments[i]);
    cache->slots[var->index].var_cache = made;
    return made;
}

size_t ncref_cache_limit(const struct ncref_cache *cache, const struct ncref_var *var)
{
    const struct ncref_var_cache *var_cache = ncref_cache_peek(cache, var);
    return var_cache ? var_cache->limit_bytes : first_limit(cache, var);
}

/* Makes sure that the short cut does not point into the entry. False while a read is in there. */
static bool try_leave_shortcut(struct ncref_entry *entry)
{
    struct ncref_var_cache *var_cache = entry->var_cache;
    return var_cache->last != entry || ncref_shortcut_try_set(&var_cache->shortcut, NULL, NULL);
}

bool ncref_cache_make_room(const struct ncref_cache *cache, size_t bytes)
{
    struct ncref_budget *budget = cache->budget;
    size_t limit = ncref_budget_bytes(budget);
    struct ncref_link *link = budget->by_age.next;
    while (budget->used_bytes + bytes > limit && link != &budget->by_age) {
        struct ncref_entry *entry = NCREF_CONTAINER_OF(link, struct ncref_entry, by_age);
        link = link->next;
        if (!try_leave_shortcut(entry))
            continue;
        ncref_stats_add(NCREF_COUNT_CHUNKS_EVICTED, 1);
        ncref_entry_drop(entry);
    }
    return budget->used_bytes + bytes <= limit;
}

static uint64_t hash_of(const struct ncref_cell *cell)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15U;
    uint64_t hash = ((uintptr_t)cell->grid * multiplier + cell->chunk) * multiplier;
    hash = ((hash ^ hash >> 32) + cell->part) * multiplier;
    return hash ^ hash >> 32;
}

static struct ncref_entry **bucket_of(const struct ncref_entry_table *table,
                                      const struct ncref_cell *cell)
{
    return &table->buckets[hash_of(cell) & (table->bucket_count - 1)];
}

struct ncref_entry *ncref_cache_find(const struct ncref_var_cache *var_cache,
                                     const struct ncref_cell *cell)
{
    const struct ncref_entry_table *table = &var_cache->cache->table;
    struct ncref_entry *entry = table->entry_count > 0 ? *bucket_of(table, cell) : NULL;
    while (entry && (entry->cell.chunk != cell->chunk || entry->cell.part != cell->part ||
                     entry->cell.grid != cell->grid))
        entry = entry->next_in_bucket;
    return entry;
}

static void insert(struct ncref_entry_table *table, struct ncref_entry *entry)
{
    struct ncref_entry **bucket = bucket_of(table, &entry->cell);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static bool grow_buckets(struct ncref_entry_table *table)
{
    struct ncref_entry **old = table->buckets;
    size_t old_count = table->bucket_count;
    size_t count = ncref_max(old_count * 4, 64);
    struct ncref_entry **buckets = calloc(count, sizeof(struct ncref_entry *));
    if (!buckets)
        return false;
    table->buckets = buckets;
    table->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            struct ncref_entry *entry = old[i];
            old[i] = entry->next_in_bucket;
            insert(table, entry);
        }
    }
    free(old);
    return true;
}

static uint64_t cap_of(const struct ncref_var_cache *var_cache)
{
    return var_cache->cache->dataset->settings->cache_cap_bytes;
}

static bool may_grow(const struct ncref_var_cache *var_cache)
{
    return chosen_limit(var_cache->cache, var_cache->var) == NOT_CHOSEN;
}

/* A cell that the limit has just evicted is wanted again: the limit grows to what would have kept
 * it. The ghosts are only a sample, but any one of a loop's tells its whole working set. */
static bool grow_for_refetch(struct ncref_var_cache *var_cache, const struct ncref_cell *cell)
{
    uint64_t hash = hash_of(cell);
    struct ncref_ghost *ghost = var_cache->ghosts ? &var_cache->ghosts[hash % GHOST_COUNT] : NULL;
    if (!ghost || ghost->hash != hash || !may_grow(var_cache))
        return false;
    uint64_t needed = ncref_min(var_cache->evicted_bytes - ghost->mark, cap_of(var_cache));
    var_cache->limit_bytes = ncref_max(var_cache->limit_bytes, needed);
    ghost->hash = 0;
    return true;
}

static void leave_ghost(const struct ncref_entry *entry, size_t bytes)
{
    struct ncref_var_cache *var_cache = entry->var_cache;
    if (!var_cache->ghosts && may_grow(var_cache))
        var_cache->ghosts = calloc(GHOST_COUNT, sizeof *var_cache->ghosts);
    uint64_t hash = hash_of(&entry->cell);
    struct ncref_ghost *ghost = var_cache->ghosts ? &var_cache->ghosts[hash % GHOST_COUNT] : NULL;
    /* An older ghost stays as long as the cap could have held it, since loops return to the oldest.
     */
    if (ghost && (!ghost->hash || var_cache->evicted_bytes - ghost->mark > cap_of(var_cache)))
        *ghost = (struct ncref_ghost){hash, var_cache->evicted_bytes - var_cache->limit_bytes};
    var_cache->evicted_bytes += bytes;
}

static size_t overhead_of(const struct ncref_entry *entry)
{
    return entry->var_cache->cache->entry_bytes + ALLOCATOR_OVERHEAD_BYTES;
}

struct ncref_entry *ncref_cache_add(struct ncref_var_cache *var_cache,
                                    const struct ncref_cell *cell)
{
    struct ncref_entry_table *table = &var_cache->cache->table;
    if (table->entry_count >= table->bucket_count && !grow_buckets(table))
        return NULL;
    struct ncref_entry *entry = malloc(var_cache->cache->entry_bytes);
    if (!entry)
        return NULL;
    *entry =
        (struct ncref_entry){.cell = *cell, .var_cache = var_cache, .state = NCREF_ENTRY_PENDING};
    memset(entry + 1, 0, var_cache->cache->entry_bytes - sizeof *entry);
    entry->is_refetch = grow_for_refetch(var_cache, cell);
    ncref_list_init(&entry->waiters);
    insert(table, entry);
    table->entry_count++;
    ncref_budget_charge(ncref_entry_budget(entry), overhead_of(entry));
    return entry;
}

static size_t size_of(const struct ncref_entry *entry)
{
    return overhead_of(entry) + (entry->body ? entry->length : 0) + entry->decoded.size;
}

static void unlist(struct ncref_entry *entry)
{
    ncref_list_remove(&entry->by_age);
    if (entry->kept_bytes == 0)
        return;
    ncref_list_remove(&entry->by_variable);
    entry->var_cache->kept_bytes -= entry->kept_bytes;
    entry->kept_bytes = 0;
}

void ncref_entry_evict(struct ncref_entry *entry)
{
    leave_ghost(entry, size_of(entry));
    ncref_stats_add(NCREF_COUNT_CHUNKS_EVICTED, 1);
    ncref_entry_drop(entry);
}

/* Evicts until the variable is within its limit. */
static void trim(struct ncref_var_cache *var_cache)
{
    NCREF_LIST_EACH (link, &var_cache->kept) {
        if (var_cache->kept_bytes <= var_cache->limit_bytes)
            break;
        ncref_entry_evict(NCREF_CONTAINER_OF(link, struct ncref_entry, by_variable));
    }
}

void ncref_cache_choose_limit(struct ncref_cache *cache, const struct ncref_var *var, size_t bytes)
{
    bytes = ncref_min(bytes, NOT_CHOSEN - 1);
    *(var ? &cache->slots[var->index].chosen_limit_bytes : &cache->chosen_limit_bytes) = bytes;
    size_t end = var ? var->index + 1 : cache->dataset->var_count;
    for (size_t i = var ? var->index : 0; i < end; i++) {
        struct ncref_var_cache *var_cache = cache->slots[i].var_cache;
        if (var_cache) {
            var_cache->limit_bytes = first_limit(cache, var_cache->var);
            trim(var_cache);
        }
    }
}

void ncref_entry_touch(struct ncref_entry *entry)
{
    if (entry->pins > 0 || entry->state == NCREF_ENTRY_PENDING)
        return;
    unlist(entry);
    ncref_list_append(&ncref_entry_budget(entry)->by_age, &entry->by_age);
    struct ncref_var_cache *var_cache = entry->var_cache;
    if (entry == var_cache->last || entry->is_exempt || entry->cell.part == NCREF_PART_PAGE)
        return;
    ncref_list_append(&var_cache->kept, &entry->by_variable);
    entry->kept_bytes = size_of(entry);
    var_cache->kept_bytes += entry->kept_bytes;
    trim(var_cache);
}

void ncref_cache_set_last(struct ncref_var_cache *var_cache, struct ncref_entry *entry)
{
    struct ncref_entry *before = var_cache->last;
    if (before == entry || (before && !try_leave_shortcut(before)))
        return;
    var_cache->last = entry;
    if (before)
        ncref_entry_touch(before);
}

static void free_values(struct ncref_entry *entry)
{
    ncref_budget_refund(ncref_entry_budget(entry), entry->decoded.capacity);
    ncref_block_reset(&entry->decoded);
    entry->values = NULL;
}

void ncref_entry_release_values(struct ncref_entry *entry)
{
    if (!try_leave_shortcut(entry))
        return;
    free_values(entry);
    entry->state = NCREF_ENTRY_STORED;
}

void ncref_entry_release_bytes(struct ncref_entry *entry)
{
    ncref_body_release(ncref_entry_budget(entry), entry->body);
    entry->body = NULL;
    entry->bytes = NULL;
}

static void free_entry(struct ncref_entry *entry)
{
    free_values(entry);
    ncref_entry_release_bytes(entry);
    ncref_budget_refund(ncref_entry_budget(entry), overhead_of(entry));
    free(entry);
}

void ncref_entry_pin(struct ncref_entry *entry)
{
    if (entry->pins++ == 0)
        unlist(entry);
}

void ncref_entry_unpin(struct ncref_entry *entry)
{
    if (--entry->pins == 0 && entry->is_dropped)
        free_entry(entry);
    else
        ncref_entry_touch(entry);
}

/* The budget counts the page again, and may evict it. */
static void release_large_page(struct ncref_entry **place)
{
    struct ncref_entry *page = *place;
    *place = NULL;
    ncref_budget_charge(ncref_entry_budget(page), page->decoded.capacity);
    page->pins--;
    ncref_entry_touch(page);
}

void ncref_entry_keep_if_large(struct ncref_entry *page)
{
    struct ncref_budget *budget = ncref_entry_budget(page);
    if (page->is_dropped || page->decoded.capacity <= ncref_budget_bytes(budget) / 2)
        return;
    struct ncref_entry **pages = budget->large_pages;
    if (pages[NCREF_LARGE_PAGES - 1])
        release_large_page(&pages[NCREF_LARGE_PAGES - 1]);
    for (size_t i = NCREF_LARGE_PAGES - 1; i > 0; i--)
        pages[i] = pages[i - 1];
    pages[0] = page;
    ncref_entry_pin(page);
    ncref_budget_refund(budget, page->decoded.capacity);
}

static void remove_from_bucket(struct ncref_entry *entry)
{
    struct ncref_entry_table *table = &entry->var_cache->cache->table;
    struct ncref_entry **place = bucket_of(table, &entry->cell);
    while (*place != entry)
        place = &(*place)->next_in_bucket;
    *place = entry->next_in_bucket;
    table->entry_count--;
}

void ncref_entry_drop(struct ncref_entry *entry)
{
    if (entry->is_dropped)
        return;
    /* A read that is in the short cut needs no lock to leave it, and is about to. */
    while (!try_leave_shortcut(entry))
        sched_yield();
    if (entry->var_cache->last == entry)
        entry->var_cache->last = NULL;
    struct ncref_entry **large_pages = ncref_entry_budget(entry)->large_pages;
    for (size_t i = 0; i < NCREF_LARGE_PAGES; i++) {
        if (large_pages[i] == entry)
            release_large_page(&large_pages[i]);
    }
    remove_from_bucket(entry);
    unlist(entry);
    entry->var_cache->cache->on_drop(entry);
    entry->is_dropped = true;
    if (entry->pins == 0)
        free_entry(entry);
}
