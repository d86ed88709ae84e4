#include "ranks/ranks.h"

#include "base/checked.h"
#include "cli/verb.h"

static const struct ncref_transport *transport;
static size_t own_rank;
static size_t rank_count = 1;
static bool fail_together;

void ncref_ranks_use(const struct ncref_transport *chosen)
{
    transport = chosen;
}

int ncref_ranks_start(struct ncref_error *err)
{
    return transport ? transport->start(&own_rank, &rank_count, err) : NC_NOERR;
}

size_t ncref_rank(void)
{
    return own_rank;
}

size_t ncref_rank_count(void)
{
    return rank_count;
}

uint64_t ncref_ranks_share_start(uint64_t total, size_t rank)
{
    return total / rank_count * rank + ncref_min(total % rank_count, rank);
}

uint64_t ncref_ranks_reduce(uint64_t value, enum ncref_reduction reduction)
{
    return rank_count > 1 ? transport->reduce(value, reduction) : value;
}

int ncref_ranks_agree(int status)
{
    uint64_t first_failed =
        ncref_ranks_reduce(status == NC_NOERR ? rank_count : own_rank, NCREF_REDUCE_MIN);
    if (first_failed == rank_count)
        return status;
    fail_together = true;
    return first_failed == own_rank ? status : NCREF_EREPORTED;
}

bool ncref_ranks_fail_together(void)
{
    return fail_together;
}

void ncref_ranks_broadcast(void *bytes, size_t size)
{
    if (rank_count > 1)
        transport->broadcast(bytes, size);
}

void ncref_ranks_unite(void *bits, size_t size)
{
    if (rank_count > 1)
        transport->unite(bits, size);
}

void ncref_ranks_send(const void *bytes, size_t size)
{
    transport->transfer(&size, sizeof size, own_rank, 0);
    transport->transfer((void *)bytes, size, own_rank, 0);
}

int ncref_ranks_receive(size_t from, struct ncref_buf *message, struct ncref_error *err)
{
    size_t size = 0;
    transport->transfer(&size, sizeof size, from, 0);
    ncref_buf_truncate(message, 0);
    char *bytes = ncref_buf_extend(message, size);
    if (!bytes)
        return NCREF_FAIL_MEMORY(err);
    transport->transfer(bytes, size, from, 0);
    return NC_NOERR;
}

int ncref_ranks_broadcast_text(struct ncref_buf *text, struct ncref_error *err)
{
    size_t size = text->size;
    ncref_ranks_broadcast(&size, sizeof size);
    (void)ncref_buf_extend(text, size - text->size);
    if (text->failed)
        return NCREF_FAIL_MEMORY(err);
    ncref_ranks_broadcast(text->data, size);
    return NC_NOERR;
}
