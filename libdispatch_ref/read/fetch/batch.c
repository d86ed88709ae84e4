/* Merges the ranges of a batch into fetches. */
#include "read/fetch/fetch.h"

#include "io/merge.h"

#include <stdlib.h>

static int compare_items(const void *left, const void *right)
{
    const struct ncref_fetch_item *a = left;
    const struct ncref_fetch_item *b = right;
    if (a->target->number != b->target->number)
        return NCREF_ORDER(a->target->number, b->target->number);
    if (a->pieces != b->pieces)
        return NCREF_ORDER((uintptr_t)a->pieces, (uintptr_t)b->pieces);
    return NCREF_ORDER(a->offset, b->offset);
}

static void sort_items(struct ncref_fetch_item *items, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && compare_items(&items[sorted - 1], &items[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(items, count, sizeof *items, compare_items);
}

static bool may_share_request(const struct ncref_fetch_item *a, const struct ncref_fetch_item *b)
{
    return a->target == b->target && a->pieces == b->pieces && a->span == NCREF_SPAN_RANGE &&
           b->span == NCREF_SPAN_RANGE && a->may_be_absent == b->may_be_absent &&
           a->object_bytes == b->object_bytes;
}

static bool get_range(const void *items, size_t index, struct ncref_range *range)
{
    const struct ncref_fetch_item *item = (const struct ncref_fetch_item *)items + index;
    *range = (struct ncref_range){item->offset, item->length};
    return index > 0 && may_share_request(item - 1, item);
}

void ncref_batch_submit(struct ncref_batch *batch)
{
    struct ncref_fetcher *fetcher = batch->fetcher;
    if (fetcher->lookups.take_items && !batch->skips_disk)
        fetcher->lookups.take_items(batch);
    sort_items(batch->items, batch->count);
    const char *remote = NULL;
    for (size_t i = 0; i < batch->count; i++) {
        const struct ncref_fetch_item *item = &batch->items[i];
        remote = item->target->is_local ? remote : item->target->location;
        ncref_budget_refund(fetcher->cache->budget, item->length);
    }
    struct ncref_merge_list list = {batch->items, batch->count, get_range};
    struct ncref_merge_rules rules =
        ncref_merge_rules_for(&list, remote, ncref_budget_gap_bytes(fetcher->cache->budget));
    for (size_t i = 0; i < batch->count;) {
        struct ncref_range range;
        size_t taken = ncref_merge_next(&list, i, &rules, &range);
        ncref_fetch_start(fetcher, batch->items + i, taken, range, rules.request_bytes,
                          batch->priority);
        i += taken;
    }
    ncref_watches_flush(&fetcher->validator);
    free(batch->items);
    ncref_ref_reset(&batch->ref);
    *batch = (struct ncref_batch){.fetcher = fetcher, .priority = batch->priority};
}
