/* The processes that share a verb's work: one in ncref, and the ranks of a job in ncref-mpi.
 *
 * All ranks make the collective calls in the same order, from the main thread. A rank whose verb
 * returns a failure that was not agreed on ends the whole job. */
#ifndef NCREF_RANKS_RANKS_H
#define NCREF_RANKS_RANKS_H

#include "base/buf.h"

#include <stdint.h>

/* What carries messages between ranks. A failure in it ends the job. */
struct ncref_transport {
    int (*start)(size_t *rank, size_t *count, struct ncref_error *err);
    /* These four are collective. The first gives every rank the bytes of rank 0. */
    void (*broadcast)(void *bytes, size_t size);
    void (*unite)(void *bits, size_t size);
    uint64_t (*least)(uint64_t value);
    uint64_t (*sum)(uint64_t value);
    void (*send)(const void *bytes, size_t size, size_t to);
    void (*receive)(void *bytes, size_t size, size_t from);
};

/* Without this call there is one rank. */
void ncref_ranks_use(const struct ncref_transport *transport);

/* Collective, and before all that follows. A verb that forks does so first. */
int ncref_ranks_start(struct ncref_error *err);

size_t ncref_rank(void);
size_t ncref_rank_count(void);

/* Where the share of `rank` starts among `total` items; it ends where the next one's starts. Shares
 * are runs, so that neighbouring items stay together. */
uint64_t ncref_ranks_share_start(uint64_t total, size_t rank);

/* Collective: the least of all ranks' values, and their sum. */
uint64_t ncref_ranks_least(uint64_t value);
uint64_t ncref_ranks_sum(uint64_t value);

/* Collective, and a barrier. If any rank brings a failure, the first of them gets its own back to
 * report, and all others get NCREF_EREPORTED. */
int ncref_ranks_agree(int status);
/* Whether the ranks have agreed on a failure, and so all end by themselves. */
bool ncref_ranks_fail_together(void);

/* Collective: gives every rank the bytes that rank 0 has. */
void ncref_ranks_broadcast(void *bytes, size_t size);

/* Collective: sets on every rank each bit that any has set. */
void ncref_ranks_unite(void *bits, size_t size);

/* Rank 0 receives each other rank's messages in the order in which that one sent them. */
void ncref_ranks_send(const void *bytes, size_t size);
int ncref_ranks_receive(size_t from, struct ncref_buf *message, struct ncref_error *err);

#endif
