/* A reader's life: putting its parts together, forking, and closing. */
#include "read/reader.h"

#include "base/thread.h"
#include "base/traps.h"
#include "read/cache/use.h"
#include "read/fetch/locate.h"
#include "read/fetch/lookup.h"
#include "read/state.h"

#include <stdlib.h>

static struct ncref_link readers = NCREF_LIST_INIT(readers);
static struct ncref_budget process_budget = {.by_age = NCREF_LIST_INIT(process_budget.by_age)};

/* The parent's fetches and jobs never end in a child, so it leaves all that they touch behind.
 * Those pages are shared with the parent and cost nothing. */
static void start_over_in_child(void)
{
    NCREF_LIST_EACH (link, &readers) {
        struct ncref_reader *reader = NCREF_CONTAINER_OF(link, struct ncref_reader, among_readers);
        ncref_cache_abandon(&reader->cache);
        ncref_validator_abandon(&reader->fetcher.validator);
        ncref_lookups_abandon(&reader->fetcher);
        ncref_ahead_init(&reader->ahead, reader->ahead.mode, &reader->fetcher);
    }
    ncref_streams_abandon_all();
    ncref_engine_unlock();
}

NCREF_AT_LOAD(NCREF_LAYER_READ) static void prepare_for_fork(void)
{
    pthread_atfork(ncref_engine_lock, ncref_engine_unlock, start_over_in_child);
}

static void on_drop(struct ncref_entry *entry)
{
    ncref_stream_remove(ncref_ahead_entry_of(entry), false);
    ncref_fetch_withdraw(ncref_fetch_entry_of(entry));
}

/* A budget of 0 stands for the process's. */
static int new_reader(const struct ncref_dataset *dataset, size_t budget_bytes,
                      struct ncref_reader **reader, struct ncref_error *err)
{
    struct ncref_reader *made = calloc(1, sizeof *made);
    if (!made)
        return NCREF_FAIL_MEMORY(err);
    made->own_budget.total_bytes = budget_bytes;
    ncref_list_init(&made->own_budget.by_age);
    made->cache = (struct ncref_cache){
        .dataset = dataset,
        .budget = budget_bytes > 0 ? &made->own_budget : &process_budget,
        .entry_bytes = sizeof(struct ncref_ahead_entry),
        .on_drop = on_drop,
        .name_origin = ncref_name_origin,
    };
    if (ncref_cache_init(&made->cache, err) != NC_NOERR) {
        free(made);
        return err->code;
    }
    ncref_fetcher_init(&made->fetcher, &made->cache);
    ncref_lookups_init(&made->fetcher);
    ncref_ahead_init(&made->ahead,
                     budget_bytes > 0 ? NCREF_READAHEAD_OFF : dataset->settings->readahead,
                     &made->fetcher);

    ncref_engine_lock();
    ncref_list_append(&readers, &made->among_readers);
    ncref_engine_unlock();
    *reader = made;
    return NC_NOERR;
}

int ncref_reader_new(const struct ncref_dataset *dataset, struct ncref_reader **reader,
                     struct ncref_error *err)
{
    return new_reader(dataset, 0, reader, err);
}

int ncref_reader_new_with_budget(const struct ncref_dataset *dataset, size_t budget_bytes,
                                 struct ncref_reader **reader, struct ncref_error *err)
{
    return new_reader(dataset, ncref_max(budget_bytes, 1), reader, err);
}

static bool is_quiet(const void *background)
{
    return ((const struct ncref_background *)background)->count == 0;
}

void ncref_reader_free(struct ncref_reader *reader)
{
    if (!reader)
        return;
    ncref_engine_lock();
    reader->cache.background.is_closing = true;
    ncref_validator_cancel(&reader->fetcher.validator);
    ncref_lookups_cancel(&reader->fetcher);
    const struct ncref_entry_table *table = &reader->cache.table;
    for (size_t i = 0; i < table->bucket_count; i++) {
        while (table->buckets[i])
            ncref_entry_discard(table->buckets[i]);
    }
    ncref_engine_unlock();
    struct ncref_traps traps; /* the jobs may be another reader's */
    ncref_traps_hold(&traps);
    ncref_pool_help_until(is_quiet, &reader->cache.background);
    ncref_traps_restore(&traps);

    ncref_engine_lock();
    ncref_list_remove(&reader->among_readers);
    ncref_engine_unlock();
    ncref_validator_reset(&reader->fetcher.validator);
    ncref_cache_reset(&reader->cache);
    free(reader);
    ncref_blocks_trim();
}

uint64_t ncref_reader_absent_reads(struct ncref_reader *reader)
{
    ncref_engine_lock();
    uint64_t count = reader->cache.absent_reads;
    ncref_engine_unlock();
    return count;
}

void ncref_reader_limit_cache(struct ncref_reader *reader, const struct ncref_var *var,
                              size_t bytes)
{
    ncref_engine_lock();
    ncref_cache_choose_limit(&reader->cache, var, bytes);
    ncref_engine_unlock();
}

size_t ncref_reader_cache_size(struct ncref_reader *reader, const struct ncref_var *var)
{
    ncref_engine_lock();
    size_t bytes = ncref_cache_limit(&reader->cache, var);
    ncref_engine_unlock();
    return bytes;
}
