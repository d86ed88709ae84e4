#include "read/locate.h"

#include "model/types.h"
#include "read/ahead.h"
#include "read/cache.h"
#include "read/fetch.h"
#include "read/use.h"
#include "read/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define GUESSED_INDEX_BYTES (256 * NCREF_KIB)

static bool is_piece(const struct ncref_cell *cell)
{
    return cell->grid->split_axis >= 0 && cell->part < NCREF_PART_STORED;
}

/* The part of a reference that the entry needs. */
static int narrow(const struct ncref_entry *entry, const struct ncref_ref *ref,
                  struct ncref_want *want, struct ncref_error *err)
{
    const struct ncref_cell *cell = &entry->cell;
    const struct ncref_grid *grid = cell->grid;
    bool is_object = ref->kind == NCREF_REF_OBJECT;
    want->span = ref->kind == NCREF_REF_SUFFIX ? NCREF_SPAN_SUFFIX : NCREF_SPAN_RANGE;
    want->offset = ref->kind == NCREF_REF_RANGE ? ref->offset : 0;
    want->length = ref->length;
    want->may_be_absent = ref->may_be_absent;
    want->is_expected = ref->is_expected;
    if (grid->is_raw && cell->part != NCREF_PART_INDEX && !is_object &&
        ref->length != grid->chunk_bytes)
        return NCREF_FAIL(err, NCREF_ECORRUPT,
                          "the reference has %" PRIu64 " bytes, but the chunk's shape and type "
                          "need %" PRIu64,
                          ref->length, grid->chunk_bytes);
    if (is_piece(cell)) {
        struct ncref_box box;
        ncref_cell_box(cell, &box);
        want->offset += cell->part * ncref_type_size(grid->var->type);
        want->length = box.elements * ncref_type_size(grid->var->type);
        want->object_bytes = is_object ? grid->chunk_bytes : 0;
    } else if (is_object) {
        want->span = NCREF_SPAN_WHOLE;
        want->length = cell->part == NCREF_PART_INDEX ? GUESSED_INDEX_BYTES : grid->cell_bytes;
    } else if (ref->length == 0 || ref->length > ncref_cell_most_stored_bytes(cell) ||
               want->offset > INT64_MAX) {
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "a chunk of this shape cannot be %" PRIu64 " bytes at offset %" PRIu64,
                          ref->length, want->offset);
    }
    return NC_NOERR;
}

/* Bytes that lie in an index do not outlive it, so they are copied. */
static int take_inline(struct ncref_entry *entry, const uint8_t *bytes, bool is_lasting,
                       struct ncref_error *err)
{
    entry->bytes = bytes;
    if (!is_lasting) {
        struct ncref_block copy = {0};
        NCREF_TRY(ncref_block_resize(&copy, entry->length, err));
        memcpy(copy.data, bytes, entry->length);
        entry->body = ncref_body_new(entry->cache->reader->budget, &copy);
        if (!entry->body)
            return NCREF_FAIL_MEMORY(err);
        entry->bytes = entry->body->block.data;
    }
    ncref_entry_arrive(entry, NCREF_ENTRY_STORED);
    return NC_NOERR;
}

/* Acts on `batch->ref`, which says where the entry itself is. */
static int follow(struct ncref_entry *entry, struct ncref_batch *batch, bool is_from_index,
                  struct ncref_error *err)
{
    const struct ncref_ref *ref = &batch->ref;
    if (ref->kind == NCREF_REF_ABSENT) {
        ncref_entry_arrive(entry, NCREF_ENTRY_ABSENT);
        return NC_NOERR;
    }
    struct ncref_want want = {.entry = entry};
    NCREF_TRY(narrow(entry, ref, &want, err));
    entry->offset = want.offset;
    entry->length = want.length;
    if (ref->kind == NCREF_REF_INLINE)
        return take_inline(entry, ref->bytes + want.offset, !is_from_index, err);

    if (!NCREF_RESERVE(batch->wants, batch->capacity, batch->count + 1))
        return NCREF_FAIL_MEMORY(err);
    bool must_be_pinned = want.span != NCREF_SPAN_WHOLE || entry->cell.part == NCREF_PART_INDEX;
    NCREF_TRY(ncref_target_find(entry->cache->reader, ref, must_be_pinned, &want.target, err));
    bool is_file = ref->kind == NCREF_REF_RANGE && !ref->is_key;
    if (batch->priority == NCREF_AHEAD && !ncref_ahead_may_enter(entry, want.target, is_file)) {
        ncref_target_release(want.target);
        return NCREF_FAIL(err, NCREF_EFETCH, "not read ahead");
    }
    entry->target = want.target->is_transient ? NULL : want.target;
    if (batch->priority == NCREF_DEMAND)
        ncref_ahead_note_target(entry);
    batch->wants[batch->count++] = want;
    ncref_budget_charge(entry->cache->reader->budget, want.length);
    return NC_NOERR;
}

static int ask_store(const struct ncref_entry *entry, const struct ncref_entry *index,
                     struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_store *store = entry->cache->reader->dataset->store;
    const struct ncref_node *node = entry->cell.grid->segment->node;
    *ref = (struct ncref_ref){.kind = NCREF_REF_ABSENT, .scratch = ref->scratch};
    if (!node || (index && index->state == NCREF_ENTRY_ABSENT))
        return NC_NOERR;
    return store->form->locate(store, node, entry->cell.chunk, index ? &index->decoded : NULL, ref,
                               err);
}

/* The index that `batch->ref` names, pinned, and on its way if it is new. */
static int find_index(const struct ncref_entry *entry, struct ncref_batch *batch,
                      struct ncref_entry **index, struct ncref_error *err)
{
    const struct ncref_cell cell = {entry->cell.grid, batch->ref.index, NCREF_PART_INDEX};
    *index = ncref_cache_find(entry->cache, &cell);
    bool is_new = !*index;
    if (is_new && !(*index = ncref_cache_add(entry->cache, &cell)))
        return NCREF_FAIL_MEMORY(err);
    ncref_entry_pin(*index);
    if (!is_new)
        return NC_NOERR;
    int status = follow(*index, batch, false, err);
    if (status == NC_NOERR)
        status = ncref_use_in_background(*index, batch->priority, err);
    if (status != NC_NOERR) {
        /* Its want, if it has one, is the batch's last. */
        if (batch->count > 0 && batch->wants[batch->count - 1].entry == *index) {
            ncref_budget_refund(entry->cache->reader->budget, batch->wants[--batch->count].length);
            ncref_target_release(batch->wants[batch->count].target);
        }
        ncref_entry_drop(*index);
    }
    return status;
}

static int locate(struct ncref_entry *entry, struct ncref_batch *batch, struct ncref_entry **index,
                  struct ncref_error *err)
{
    const struct ncref_node *node = entry->cell.grid->segment->node;
    if (node && node->array->unreadable && entry->cell.part != NCREF_PART_STORED) {
        *err = *node->array->unreadable;
        return err->code;
    }
    NCREF_TRY(ask_store(entry, NULL, &batch->ref, err));
    if (!batch->ref.is_index)
        return follow(entry, batch, false, err);

    NCREF_TRY(find_index(entry, batch, index, err));
    if ((*index)->state == NCREF_ENTRY_DECODED || (*index)->state == NCREF_ENTRY_ABSENT) {
        NCREF_TRY(ask_store(entry, *index, &batch->ref, err));
        return follow(entry, batch, true, err);
    }
    entry->index = *index;
    /* The index will start all their fetches at once, so the room for them is taken now. */
    ncref_budget_charge(entry->cache->reader->budget, entry->cell.grid->cell_bytes);
    ncref_list_append(&(*index)->dependents, &entry->in_source);
    if (batch->priority == NCREF_DEMAND)
        ncref_fetch_promote(entry);
    return NC_NOERR;
}

void ncref_locate(struct ncref_entry *entry, struct ncref_batch *batch)
{
    struct ncref_error err;
    struct ncref_entry *index = NULL;
    if (locate(entry, batch, &index, &err) != NC_NOERR)
        ncref_entry_fail(entry, &err);
    if (index)
        ncref_entry_unpin(index);
}

void ncref_locate_dependents(struct ncref_entry *index)
{
    struct ncref_batch batches[] = {{.priority = NCREF_DEMAND}, {.priority = NCREF_AHEAD}};
    while (!ncref_list_is_empty(&index->dependents)) {
        struct ncref_entry *entry =
            NCREF_CONTAINER_OF(index->dependents.next, struct ncref_entry, in_source);
        ncref_fetch_withdraw(entry);
        ncref_entry_pin(entry);
        ncref_locate(entry, &batches[ncref_entry_is_awaited(entry) ? NCREF_DEMAND : NCREF_AHEAD]);
        ncref_entry_unpin(entry);
    }
    for (size_t i = 0; i < NCREF_COUNT_OF(batches); i++)
        ncref_batch_submit(&batches[i]);
}

void ncref_batch_submit(struct ncref_batch *batch)
{
    struct ncref_merge_rules rules = ncref_merge_prepare(batch->wants, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        ncref_budget_refund(batch->wants[i].entry->cache->reader->budget, batch->wants[i].length);
    for (size_t i = 0; i < batch->count;) {
        size_t taken = ncref_merge_take(batch->wants + i, batch->count - i, &rules);
        ncref_fetch_start(batch->wants + i, taken, rules.request_bytes, batch->priority);
        i += taken;
    }
    ncref_watches_flush();
    free(batch->wants);
    ncref_ref_reset(&batch->ref);
    *batch = (struct ncref_batch){.priority = batch->priority};
}
