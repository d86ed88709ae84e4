/* The processes that share a verb's work: one in ncref, and the ranks of a job in ncref-mpi.
 *
 * All ranks make the collective calls in the same order, from the main thread. A rank whose verb
 * returns a failure that was not agreed on ends the whole job. */
#ifndef NCREF_RANKS_RANKS_H
#define NCREF_RANKS_RANKS_H

#include "base/buf.h"

#include <stdint.h>

enum ncref_reduction { NCREF_REDUCE_MIN, NCREF_REDUCE_MAX, NCREF_REDUCE_SUM };

/* What carries messages between ranks. A failure in it ends the job. */
struct ncref_transport {
    int (*start)(size_t *rank, size_t *count, struct ncref_error *err);
    /* These three are collective. The first gives every rank the bytes of rank 0. */
    void (*broadcast)(void *bytes, size_t size);
    void (*unite)(void *bits, size_t size);
    uint64_t (*reduce)(uint64_t value, enum ncref_reduction reduction);
    /* Both of these ranks call it. */
    void (*transfer)(void *bytes, size_t size, size_t from, size_t to);
};

/* Without this call there is one rank. */
void ncref_ranks_use(const struct ncref_transport *chosen);

/* Collective, and before all that follows. */
int ncref_ranks_start(struct ncref_error *err);

size_t ncref_rank(void);
size_t ncref_rank_count(void);

/* Where the share of `rank` starts among `total` items; it ends where the next one's starts. Shares
 * are runs, so that neighbouring items stay together. */
uint64_t ncref_ranks_share_start(uint64_t total, size_t rank);

/* Collective: gives every rank the same result. */
uint64_t ncref_ranks_reduce(uint64_t value, enum ncref_reduction reduction);

/* Collective, and a barrier. If any rank brings a failure, the first of them gets its own back to
 * report, and all others get NCREF_EREPORTED. */
int ncref_ranks_agree(int status);
/* Whether the ranks have agreed on a failure, and so all end by themselves. */
bool ncref_ranks_fail_together(void);

/* Collective: gives every rank the bytes that rank 0 has. */
void ncref_ranks_broadcast(void *bytes, size_t size);
/* The same for a text, which the other ranks pass empty. */
int ncref_ranks_broadcast_text(struct ncref_buf *text, struct ncref_error *err);

/* Collective: sets on every rank each bit that any has set. */
void ncref_ranks_unite(void *bits, size_t size);

/* Rank 0 receives each other rank's messages in the order in which that one sent them. */
void ncref_ranks_send(const void *bytes, size_t size);
int ncref_ranks_receive(size_t from, struct ncref_buf *message, struct ncref_error *err);

#endif
