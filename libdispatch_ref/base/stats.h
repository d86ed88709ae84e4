/* The counters behind ncref_inq_stats. */
#ifndef NCREF_BASE_STATS_H
#define NCREF_BASE_STATS_H

#include "ncref.h"

enum ncref_counter {
    NCREF_COUNT_REQUESTS,
    NCREF_COUNT_RETRIES,
    NCREF_COUNT_BYTES_FETCHED,
    NCREF_COUNT_CHUNKS_FETCHED,
    NCREF_COUNT_CHUNKS_AHEAD,
    NCREF_COUNT_CHUNKS_DECODED,
    NCREF_COUNT_CHUNKS_EVICTED,
    NCREF_COUNTERS
};

void ncref_stats_add(enum ncref_counter counter, uint64_t amount);
/* Calls must not overlap. */
void ncref_stats_note_cache(uint64_t bytes);
void ncref_stats_get(struct ncref_stats *stats);

#endif
