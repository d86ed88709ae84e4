#include "read/merge.h"

#include "read/cache.h"

#include <stdlib.h>

static int compare_wants(const void *left, const void *right)
{
    const struct ncref_want *a = left;
    const struct ncref_want *b = right;
    if (a->target->number != b->target->number)
        return a->target->number < b->target->number ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void sort_wants(struct ncref_want *wants, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && compare_wants(&wants[sorted - 1], &wants[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(wants, count, sizeof *wants, compare_wants);
}

static bool may_share_request(const struct ncref_want *a, const struct ncref_want *b)
{
    return a->target == b->target && a->span == NCREF_SPAN_RANGE && b->span == NCREF_SPAN_RANGE &&
           a->may_be_absent == b->may_be_absent && a->object_bytes == b->object_bytes;
}

static bool get_range(const void *wants, size_t index, struct ncref_range *range)
{
    const struct ncref_want *want = (const struct ncref_want *)wants + index;
    *range = (struct ncref_range){want->offset, want->length};
    return index > 0 && may_share_request(want - 1, want);
}

struct ncref_merge_rules ncref_merge_prepare(struct ncref_want *wants, size_t count)
{
    sort_wants(wants, count);
    const char *remote = NULL;
    for (size_t i = 0; i < count; i++)
        remote = wants[i].target->is_local ? remote : wants[i].target->location;
    return ncref_merge_rules_for(
        &(struct ncref_merge_list){wants, count, get_range}, remote,
        remote ? ncref_budget_gap_bytes(wants->entry->cache->reader->budget) : 0);
}

size_t ncref_merge_take(const struct ncref_want *wants, size_t count,
                        const struct ncref_merge_rules *rules)
{
    struct ncref_range request;
    return ncref_merge_next(&(struct ncref_merge_list){wants, count, get_range}, 0, rules,
                            &request);
}
