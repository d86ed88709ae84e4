/* A reader's life, and the lock that all share. */
#include "read/reader.h"

#include "base/thread.h"
#include "base/traps.h"
#include "read/cache.h"
#include "read/guard.h"
#include "read/stream.h"
#include "read/target.h"
#include "read/use.h"
#include "read/watch.h"

#include <stdlib.h>

/* It is held briefly, so spinning a little is cheaper than sleeping. */
static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static struct ncref_link readers = NCREF_LIST_INIT(readers);

void ncref_engine_lock(void)
{
    pthread_mutex_lock(&lock);
}

void ncref_engine_unlock(void)
{
    struct ncref_jobs ready[NCREF_PRIORITIES];
    ncref_uses_take_all(ready);
    pthread_mutex_unlock(&lock);
    ncref_pool_submit_first(&ready[NCREF_DEMAND]);
    ncref_pool_submit_all(&ready[NCREF_AHEAD], NCREF_AHEAD);
}

static void start_activity(struct ncref_reader *reader)
{
    reader->now = (struct ncref_activity){0};
    ncref_list_init(&reader->now.recent);
    ncref_list_init(&reader->now.running);
    ncref_list_init(&reader->now.checks);
    for (size_t i = 0; i < reader->dataset->var_count; i++)
        atomic_init(&reader->caches[i], NULL);
}

/* The parent's fetches and jobs never end in a child, so it leaves all that they touch behind.
 * Those pages are shared with the parent and cost nothing. */
static void start_over_in_child(void)
{
    NCREF_LIST_EACH (link, &readers) {
        struct ncref_reader *reader = NCREF_CONTAINER_OF(link, struct ncref_reader, among_readers);
        ncref_guards_forget(reader);
        ncref_budget_forget(reader->budget);
        start_activity(reader);
    }
    ncref_streams_forget_all();
    ncref_engine_unlock();
}

NCREF_AT_LOAD(NCREF_LAYER_READ) static void prepare_for_fork(void)
{
    pthread_atfork(ncref_engine_lock, ncref_engine_unlock, start_over_in_child);
}

static void free_reader(struct ncref_reader *reader)
{
    free(reader->now.buckets);
    free(reader->chosen_limits);
    free((void *)reader->caches);
    free(reader);
}

int ncref_reader_new(const struct ncref_dataset *dataset, struct ncref_reader **reader,
                     struct ncref_error *err)
{
    struct ncref_reader *made = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->caches = calloc(dataset->var_count + 1, sizeof *made->caches);
    made->chosen_limits = calloc(dataset->var_count + 1, sizeof *made->chosen_limits);
    if (!made->caches || !made->chosen_limits) {
        free_reader(made);
        return NCREF_FAIL_MEMORY(err);
    }
    made->dataset = dataset;
    made->is_strict = dataset->store->settings->strict == NCREF_STRICT_ON;
    made->readahead = dataset->store->settings->readahead;
    made->default_limit_bytes = dataset->store->settings->cache_default_bytes;
    made->cap_bytes = dataset->store->settings->cache_cap_bytes;
    made->budget = &ncref_process_budget;
    made->chosen_limit_bytes = NCREF_LIMIT_NOT_CHOSEN;
    for (size_t i = 0; i < dataset->var_count; i++)
        made->chosen_limits[i] = NCREF_LIMIT_NOT_CHOSEN;
    start_activity(made);

    ncref_engine_lock();
    ncref_list_append(&readers, &made->among_readers);
    ncref_engine_unlock();
    *reader = made;
    return NC_NOERR;
}

int ncref_reader_new_with_budget(const struct ncref_dataset *dataset, size_t budget_bytes,
                                 struct ncref_reader **reader, struct ncref_error *err)
{
    NCREF_TRY(ncref_reader_new(dataset, reader, err));
    struct ncref_reader *made = *reader;
    made->readahead = NCREF_READAHEAD_OFF;
    made->own_budget.total_bytes = ncref_max(budget_bytes, 1);
    ncref_list_init(&made->own_budget.by_age);
    made->budget = &made->own_budget;
    return NC_NOERR;
}

void ncref_reader_end_background_locked(struct ncref_reader *reader)
{
    if (--reader->now.background == 0 && reader->now.is_closing)
        ncref_pool_notify();
}

static bool is_quiet(const void *reader)
{
    return ((const struct ncref_reader *)reader)->now.background == 0;
}

void ncref_reader_free(struct ncref_reader *reader)
{
    if (!reader)
        return;
    ncref_engine_lock();
    reader->now.is_closing = true;
    ncref_guards_cancel(reader);
    ncref_watches_cancel(reader);
    for (size_t i = 0; i < reader->now.bucket_count; i++) {
        while (reader->now.buckets[i])
            ncref_entry_discard(reader->now.buckets[i]);
    }
    ncref_engine_unlock();
    struct ncref_traps traps; /* the jobs may be another reader's */
    ncref_traps_hold(&traps);
    ncref_pool_help_until(is_quiet, reader);
    ncref_traps_restore(&traps);

    ncref_engine_lock();
    ncref_list_remove(&reader->among_readers);
    ncref_engine_unlock();
    for (size_t i = 0; i < reader->dataset->var_count; i++) {
        struct ncref_cache *cache = reader->caches[i];
        if (cache) {
            free(cache->stream.cursor);
            free(cache->ghosts);
        }
        free(cache);
    }
    ncref_watches_reset(reader);
    ncref_targets_reset(reader);
    free_reader(reader);
    ncref_blocks_trim();
}

size_t ncref_reader_chosen_limit_locked(const struct ncref_reader *reader,
                                        const struct ncref_var *var)
{
    size_t own = reader->chosen_limits[var->index];
    return own != NCREF_LIMIT_NOT_CHOSEN ? own : reader->chosen_limit_bytes;
}

static size_t first_limit_locked(const struct ncref_reader *reader, const struct ncref_var *var)
{
    size_t chosen = ncref_reader_chosen_limit_locked(reader, var);
    return chosen != NCREF_LIMIT_NOT_CHOSEN ? chosen : reader->default_limit_bytes;
}

struct ncref_cache *ncref_reader_cache_locked(struct ncref_reader *reader,
                                              const struct ncref_var *var)
{
    struct ncref_cache *cache = reader->caches[var->index];
    if (cache)
        return cache;
    cache = calloc(1, sizeof *cache + var->segment_count * sizeof *cache->grids);
    if (!cache)
        return NULL;
    cache->reader = reader;
    cache->var = var;
    cache->limit_bytes = first_limit_locked(reader, var);
    ncref_list_init(&cache->kept);
    ncref_list_init(&cache->stream.near);
    ncref_list_init(&cache->stream.far);
    for (size_t i = 0; i < var->segment_count; i++)
        ncref_grid_init(&cache->grids[i], var, &var->segments[i]);
    reader->caches[var->index] = cache;
    return cache;
}

void ncref_reader_limit_cache(struct ncref_reader *reader, const struct ncref_var *var,
                              size_t bytes)
{
    bytes = ncref_min(bytes, NCREF_LIMIT_NOT_CHOSEN - 1);
    ncref_engine_lock();
    *(var ? &reader->chosen_limits[var->index] : &reader->chosen_limit_bytes) = bytes;
    size_t end = var ? var->index + 1 : reader->dataset->var_count;
    for (size_t i = var ? var->index : 0; i < end; i++) {
        struct ncref_cache *cache = reader->caches[i];
        if (!cache)
            continue;
        cache->limit_bytes = first_limit_locked(reader, cache->var);
        ncref_cache_trim(cache);
    }
    ncref_engine_unlock();
}

size_t ncref_reader_cache_size(struct ncref_reader *reader, const struct ncref_var *var)
{
    ncref_engine_lock();
    const struct ncref_cache *cache = reader->caches[var->index];
    size_t bytes = cache ? cache->limit_bytes : first_limit_locked(reader, var);
    ncref_engine_unlock();
    return bytes;
}
