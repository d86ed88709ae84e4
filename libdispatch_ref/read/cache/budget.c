#include "read/cache/budget.h"

#include "base/checked.h"
#include "base/stats.h"

#include <stdlib.h>

#define MOST_GAP_BYTES (128 * NCREF_MIB)

static size_t all_used_bytes; /* of all budgets, for ncref_stats */

static size_t total_of(const struct ncref_budget *budget)
{
    size_t all = ncref_memory_budget();
    return budget->total_bytes ? budget->total_bytes
                               : all - ncref_min(ncref_memory_claimed(), all - all / 4);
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
