#include "base/stats.h"

#include <stdatomic.h>

static _Atomic uint64_t counters[NCREF_COUNTERS];
static _Atomic uint64_t cache_bytes;
static _Atomic uint64_t cache_peak_bytes;

void ncref_stats_add(enum ncref_counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&counters[counter], amount, memory_order_relaxed);
}

void ncref_stats_note_cache(uint64_t bytes)
{
    atomic_store_explicit(&cache_bytes, bytes, memory_order_relaxed);
    if (bytes > cache_peak_bytes)
        atomic_store_explicit(&cache_peak_bytes, bytes, memory_order_relaxed);
}

void ncref_stats_get(struct ncref_stats *stats)
{
    *stats = (struct ncref_stats){
        .requests = counters[NCREF_COUNT_REQUESTS],
        .retries = counters[NCREF_COUNT_RETRIES],
        .bytes_fetched = counters[NCREF_COUNT_BYTES_FETCHED],
        .chunks_fetched = counters[NCREF_COUNT_CHUNKS_FETCHED],
        .chunks_ahead = counters[NCREF_COUNT_CHUNKS_AHEAD],
        .chunks_decoded = counters[NCREF_COUNT_CHUNKS_DECODED],
        .chunks_evicted = counters[NCREF_COUNT_CHUNKS_EVICTED],
        .cache_bytes = cache_bytes,
        .cache_peak_bytes = cache_peak_bytes,
    };
}
