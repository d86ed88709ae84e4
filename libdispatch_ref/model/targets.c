#include "model/targets.h"

#include "base/checked.h"

#include <stdlib.h>
#include <string.h>

struct walk {
    struct ncref_target_list *list;
    const struct ncref_chunk_index *index;
    struct ncref_chunk_counts *counts;
    struct ncref_ranges *absent;
    uint64_t next; /* after the last chunk that had a reference */
};

struct ncref_target_chunks *ncref_target_list_add(struct ncref_target_list *list, const char *name)
{
    struct ncref_target_chunks *target = ncref_map_get(&list->by_name, name);
    if (target)
        return target;
    target = calloc(1, sizeof *target);
    struct ncref_map_entry *entry =
        target ? ncref_map_add(&list->by_name, name, strlen(name)) : NULL;
    if (!entry) {
        free(target);
        return NULL;
    }
    target->ref = (struct ncref_ref){.kind = NCREF_REF_OBJECT, .target = entry->key};
    return entry->value = target;
}

static int add_absent_before(struct walk *walk, uint64_t chunk, struct ncref_error *err)
{
    uint64_t first = walk->next;
    walk->next = chunk + 1;
    return walk->absent ? ncref_ranges_add(walk->absent, first, chunk - first, err) : NC_NOERR;
}

static int add_ref(void *context, uint64_t number, const struct ncref_ref *ref,
                   struct ncref_error *err)
{
    struct walk *walk = context;
    struct ncref_target_list *list = walk->list;
    NCREF_TRY(add_absent_before(walk, number, err));
    bool is_inline = ref->kind == NCREF_REF_INLINE;
    struct ncref_target_chunks *target =
        is_inline ? &list->inlined : ncref_target_list_add(list, ref->target);
    if (!target ||
        (list->lists_chunks && !NCREF_RESERVE(target->items, target->capacity, target->count + 1)))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_stored_chunk chunk = {.index = walk->index, .number = number};
    if (ref->kind == NCREF_REF_RANGE)
        chunk.range = (struct ncref_range){ref->offset, ref->length};
    else if (ref->kind == NCREF_REF_PIECES)
        chunk.range = ref->pieces[0];
    if (list->lists_chunks)
        target->items[target->count] = chunk;
    target->count++;
    target->ref.is_key = ref->is_key;
    target->ref.may_be_absent = ref->may_be_absent;
    target->ref.is_expected = ref->is_expected;
    target->index = walk->index;
    target->end = ncref_max(target->end, ncref_ref_end(ref));
    NCREF_TRY(ncref_condition_add(&target->condition, ref, err));

    struct ncref_chunk_counts *counts = walk->counts;
    counts->inline_chunks += is_inline;
    counts->inline_bytes += is_inline ? ref->length : 0;
    counts->referenced_chunks += !is_inline;
    counts->referenced_bytes += chunk.range.length > 0 ? ref->length : 0;
    return NC_NOERR;
}

int ncref_target_list_gather(struct ncref_target_list *list, const struct ncref_chunk_index *index,
                             struct ncref_chunk_counts *counts, struct ncref_ranges *absent,
                             struct ncref_error *err)
{
    struct ncref_chunk_counts unwanted = {0};
    struct walk walk = {list, index, counts ? counts : &unwanted, absent, 0};
    NCREF_TRY(ncref_index_each_ref(index, add_ref, &walk, err));
    return add_absent_before(&walk, index->layout->chunk_count, err);
}

static void free_target(void *value)
{
    struct ncref_target_chunks *target = value;
    free(target->condition);
    free(target->items);
    free(target);
}

void ncref_target_list_reset(struct ncref_target_list *list)
{
    ncref_map_reset(&list->by_name, free_target);
    free(list->inlined.condition);
    free(list->inlined.items);
    *list = (struct ncref_target_list){0};
}
