#include "scan/targets.h"

#include <stdlib.h>
#include <string.h>

struct gathering {
    struct ncref_map *targets;
    const struct ncref_node *node;
    bool with_items;
    struct ncref_tally *tally;
};

struct ncref_target_uses *ncref_target_uses_add(struct ncref_map *targets, const char *target)
{
    struct ncref_target_uses *uses = ncref_map_get(targets, target);
    if (uses != NULL)
        return uses;
    uses = calloc(1, sizeof *uses);
    struct ncref_map_entry *entry =
        uses != NULL ? ncref_map_add(targets, target, strlen(target)) : NULL;
    if (entry == NULL) {
        free(uses);
        return NULL;
    }
    uses->ref = (struct ncref_ref){.kind = NCREF_REF_OBJECT, .target = entry->key};
    entry->value = uses;
    return uses;
}

static int note_absent_before(struct ncref_tally *tally, uint64_t chunk, struct ncref_error *err)
{
    uint64_t first = tally->next_chunk;
    tally->next_chunk = chunk + 1;
    return tally->absent ? ncref_ranges_add(tally->absent, first, chunk - first, err) : NC_NOERR;
}

static int note_use(void *context, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err)
{
    const struct gathering *gathering = context;
    struct ncref_tally *tally = gathering->tally;
    NCREF_TRY(note_absent_before(tally, chunk, err));
    if (ref->kind == NCREF_REF_INLINE) {
        tally->inline_chunks++;
        tally->inline_bytes += ref->length;
        return NC_NOERR;
    }
    struct ncref_target_uses *uses = ncref_target_uses_add(gathering->targets, ref->target);
    if (uses == NULL ||
        (gathering->with_items && !NCREF_RESERVE(uses->items, uses->capacity, uses->count + 1)))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_target_use use = {.node = gathering->node, .chunk = chunk};
    if (ref->kind == NCREF_REF_RANGE)
        use.range = (struct ncref_range){ref->offset, ref->length};
    tally->referenced_chunks++;
    tally->referenced_bytes += use.range.length;
    uses->ref.is_key = ref->is_key;
    uses->ref.may_be_absent = ref->may_be_absent;
    uses->ref.is_expected = ref->is_expected;
    uses->node = gathering->node;
    uses->end = ncref_max(uses->end, ncref_range_end(use.range));
    if (gathering->with_items)
        uses->items[uses->count] = use;
    uses->count++;
    return NC_NOERR;
}

int ncref_target_uses_gather(const struct ncref_store *store, const struct ncref_node *node,
                             bool with_items, struct ncref_map *targets, struct ncref_tally *tally,
                             struct ncref_error *err)
{
    struct ncref_tally unwanted = {0};
    struct gathering gathering = {targets, node, with_items, tally != NULL ? tally : &unwanted};
    if (node->array == NULL)
        return NC_NOERR;
    gathering.tally->next_chunk = 0;
    NCREF_TRY(store->form->each_ref(store, node, note_use, &gathering, err));
    return note_absent_before(gathering.tally, node->array->chunk_count, err);
}

int ncref_target_uses_gather_all(const struct ncref_store *store, struct ncref_map *targets,
                                 struct ncref_error *err)
{
    for (size_t i = 0; i < store->nodes.count; i++)
        NCREF_TRY(ncref_target_uses_gather(store, ncref_store_node_at(store, i), true, targets,
                                           NULL, err));
    return NC_NOERR;
}

static void free_uses(void *value)
{
    struct ncref_target_uses *uses = value;
    free(uses->items);
    free(uses);
}

void ncref_target_uses_reset(struct ncref_map *targets)
{
    ncref_map_reset(targets, free_uses);
}
