#include "read/fetch/locate.h"

#include "io/location.h"
#include "model/types.h"
#include "read/cache/use.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define GUESSED_PAGE_BYTES (256 * NCREF_KIB)
#define LARGE_PAGE_BYTES NCREF_MIB
#define GUESSED_PARENT_BYTES (16 * NCREF_MIB)
#define LEAST_PARENTS_AT_ONCE 16

static bool is_piece(const struct ncref_cell *cell)
{
    return cell->grid->split_axis >= 0 && cell->part < NCREF_PART_STORED;
}

static bool has_shards(const struct ncref_cell *cell)
{
    const struct ncref_layout *layout = cell->grid->segment->layout;
    return layout && layout->sharding;
}

/* The part of a reference that the entry needs. */
static int narrow(const struct ncref_entry *entry, const struct ncref_ref *ref,
                  struct ncref_fetch_item *item, struct ncref_error *err)
{
    const struct ncref_cell *cell = &entry->cell;
    const struct ncref_grid *grid = cell->grid;
    bool is_object = ref->kind == NCREF_REF_OBJECT;
    item->span = ref->kind == NCREF_REF_SUFFIX ? NCREF_SPAN_SUFFIX : NCREF_SPAN_RANGE;
    item->offset = ref->kind == NCREF_REF_RANGE ? ref->offset : 0;
    item->length = ref->length;
    item->pieces = ref->kind == NCREF_REF_PIECES ? ref->pieces : NULL;
    item->piece_count = ref->piece_count;
    item->may_be_absent = ref->may_be_absent;
    item->is_expected = ref->is_expected;
    if (grid->is_raw && cell->part != NCREF_PART_PAGE && !is_object &&
        ref->length != grid->chunk_bytes)
        return NCREF_FAIL(err, NCREF_ECORRUPT,
                          "the reference has %" PRIu64 " bytes, but the chunk's shape and type "
                          "need %" PRIu64,
                          ref->length, grid->chunk_bytes);
    if (is_piece(cell)) {
        struct ncref_box box;
        ncref_cell_box(cell, &box);
        item->offset += cell->part * ncref_type_size(grid->var->type);
        item->length = box.elements * ncref_type_size(grid->var->type);
        item->object_bytes = is_object ? grid->chunk_bytes : 0;
    } else if (is_object) {
        item->span = NCREF_SPAN_WHOLE;
        item->length = cell->part == NCREF_PART_PAGE ? GUESSED_PAGE_BYTES : ncref_cell_bytes(cell);
    } else if (ref->length == 0 || ref->length > ncref_cell_most_stored_bytes(cell) ||
               item->offset > INT64_MAX) {
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "a chunk of this shape cannot be %" PRIu64 " bytes at offset %" PRIu64,
                          ref->length, item->offset);
    }
    return NC_NOERR;
}

/* Bytes that lie in a page do not outlive it, so they are copied. */
static int take_inline(struct ncref_entry *entry, const uint8_t *bytes, bool is_lasting,
                       struct ncref_error *err)
{
    entry->bytes = bytes;
    if (!is_lasting) {
        struct ncref_block copy = {0};
        NCREF_TRY(ncref_block_resize(&copy, entry->length, err));
        memcpy(copy.data, bytes, entry->length);
        entry->body = ncref_body_new(ncref_entry_budget(entry), &copy);
        if (!entry->body)
            return NCREF_FAIL_MEMORY(err);
        entry->bytes = entry->body->block.data;
    }
    ncref_entry_arrive(entry, NCREF_ENTRY_STORED);
    return NC_NOERR;
}

/* Acts on `batch->ref`, which says where the entry itself is. */
static int follow(struct ncref_entry *entry, struct ncref_batch *batch, bool is_from_page,
                  struct ncref_error *err)
{
    const struct ncref_ref *ref = &batch->ref;
    struct ncref_fetcher *fetcher = batch->fetcher;
    struct ncref_fetch_item item = {.entry = ncref_fetch_entry_of(entry)};
    NCREF_TRY(narrow(entry, ref, &item, err));
    item.entry->offset = item.offset;
    item.entry->is_in_pieces = item.pieces != NULL;
    entry->length = item.length;
    if (ref->kind == NCREF_REF_INLINE)
        return take_inline(entry, ref->bytes + item.offset, !is_from_page, err);

    if (!NCREF_RESERVE(batch->items, batch->capacity, batch->count + 1))
        return NCREF_FAIL_MEMORY(err);
    /* Otherwise the entry is all that is ever read from an object of a store. */
    bool must_be_pinned =
        entry->cell.part == NCREF_PART_PAGE || is_piece(&entry->cell) || has_shards(&entry->cell);
    NCREF_TRY(ncref_target_find(&fetcher->validator, ref, must_be_pinned, &item.target, err));
    bool is_file = (ref->kind == NCREF_REF_RANGE || item.pieces) && !ref->is_key;
    if (!fetcher->may_fetch(fetcher->context, entry, item.target, is_file, batch->priority)) {
        ncref_target_release(item.target);
        return NCREF_FAIL(err, NCREF_EFETCH, "not read ahead");
    }
    item.entry->target = item.target->is_transient ? NULL : item.target;
    batch->items[batch->count++] = item;
    ncref_budget_charge(ncref_entry_budget(entry), item.length);
    return NC_NOERR;
}

/* The pinned pages that have led to an answer. Each may be null. */
struct path {
    struct ncref_entry *page;
    struct ncref_entry *parent;
};

static int ask_index(const struct ncref_entry *entry, const struct path *path,
                     struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_entry *page = path->page;
    const struct ncref_chunk_index *index = entry->cell.grid->segment->index;
    *ref = (struct ncref_ref){.kind = NCREF_REF_ABSENT, .scratch = ref->scratch};
    if (!index || (page && page->state == NCREF_ENTRY_ABSENT))
        return NC_NOERR;
    ref->page = page ? page->cell.chunk : 0;
    ref->parent = path->parent ? &path->parent->decoded : NULL;
    ref->parent_page = path->parent ? path->parent->cell.chunk : 0;
    return ncref_index_locate(index, entry->cell.chunk, page ? &page->decoded : NULL, ref, err);
}

static void locate_again(struct ncref_fetcher *fetcher, struct ncref_link *entries)
{
    struct ncref_batch demands = {.fetcher = fetcher, .priority = NCREF_DEMAND};
    struct ncref_batch ahead = {.fetcher = fetcher, .priority = NCREF_AHEAD};
    while (!ncref_list_is_empty(entries)) {
        struct ncref_entry *entry = &ncref_waiting_entry(entries->next)->cached;
        ncref_fetch_withdraw(ncref_fetch_entry_of(entry));
        ncref_entry_pin(entry);
        ncref_locate(entry, ncref_entry_is_awaited(entry) ? &demands : &ahead);
        ncref_entry_unpin(entry);
    }
    ncref_batch_submit(&demands);
    ncref_batch_submit(&ahead);
}

/* Decodes a page when it arrives, and then locates or fails the entries that waited for it. */
struct page_use {
    struct ncref_use use;
    struct ncref_fetcher *fetcher;
    struct ncref_entry *parent; /* or null; it is pinned, since those entries need it again */
};

static bool is_page_needed(const struct ncref_use *use)
{
    return !use->entry->is_dropped;
}

static void end_page_use(struct ncref_use *use, const struct ncref_error *failure)
{
    const struct page_use *own = NCREF_CONTAINER_OF(use, struct page_use, use);
    struct ncref_link *dependents = &ncref_fetch_entry_of(use->entry)->dependents;
    const struct ncref_cell *cell = &use->entry->cell;
    const struct ncref_chunk_index *index = cell->grid->segment->index;
    if (!failure && use->entry->state == NCREF_ENTRY_ABSENT && index->absent_may_be_zero)
        index->ops->note_absent_page(index, cell->chunk);
    ncref_entry_release_bytes(use->entry);
    while (failure && !ncref_list_is_empty(dependents))
        ncref_entry_fail(&ncref_waiting_entry(dependents->next)->cached, failure);
    if (!failure) {
        ncref_entry_keep_if_large(use->entry);
        locate_again(own->fetcher, dependents);
    }
    if (own->parent)
        ncref_entry_unpin(own->parent);
    /* A page's size was not known beforehand, and one read can need many large ones. */
    if (!failure && use->entry->decoded.capacity >= LARGE_PAGE_BYTES)
        (void)ncref_cache_make_room(use->entry->var_cache->cache, 0);
}

/* A page that locates shards stays until their indexes arrive, so few may be under way at once. */
static void reserve_for_parent(struct ncref_use *use)
{
    struct ncref_budget *budget = ncref_entry_budget(use->entry);
    use->reserved_bytes =
        ncref_min(ncref_budget_bytes(budget) / LEAST_PARENTS_AT_ONCE, GUESSED_PARENT_BYTES);
    ncref_budget_charge(budget, use->reserved_bytes);
}

/* The page that `batch->ref` names, pinned, and on its way if it is new. */
static int find_page(const struct ncref_entry *entry, struct ncref_batch *batch,
                     struct ncref_entry *parent, struct ncref_entry **page, struct ncref_error *err)
{
    static const struct ncref_use_kind kind = {
        .size = sizeof(struct page_use), .is_needed = is_page_needed, .end = end_page_use};
    const struct ncref_cell cell = {entry->cell.grid, batch->ref.page, NCREF_PART_PAGE};
    *page = ncref_cache_find(entry->var_cache, &cell);
    bool is_new = !*page;
    if (is_new && !(*page = ncref_cache_add(entry->var_cache, &cell)))
        return NCREF_FAIL_MEMORY(err);
    ncref_entry_pin(*page);
    if (!is_new)
        return NC_NOERR;
    ncref_list_init(&ncref_fetch_entry_of(*page)->dependents);
    struct ncref_use *use = ncref_use_new(&kind, *page, batch->priority, true);
    if (use) {
        struct page_use *own = NCREF_CONTAINER_OF(use, struct page_use, use);
        own->fetcher = batch->fetcher;
        own->parent = parent;
        if (parent)
            ncref_entry_pin(parent);
        if (batch->ref.kind == NCREF_REF_OBJECT && has_shards(&cell))
            reserve_for_parent(use);
    }
    int status = use ? follow(*page, batch, parent != NULL, err) : NCREF_FAIL_MEMORY(err);
    if (status != NC_NOERR)
        ncref_entry_fail(*page, err);
    return status;
}

static void wait_for_page(struct ncref_entry *entry, struct ncref_entry *page,
                          const struct ncref_batch *batch)
{
    struct ncref_fetch_entry *dependent = ncref_fetch_entry_of(entry);
    dependent->page = ncref_fetch_entry_of(page);
    /* The page will start all their fetches at once, so the room for them is taken now. */
    ncref_budget_charge(ncref_entry_budget(entry), ncref_cell_bytes(&entry->cell));
    ncref_list_append(&dependent->page->dependents, &dependent->waiting);
    if (batch->priority == NCREF_DEMAND)
        ncref_fetch_promote(dependent);
}

/* The index may need another page to tell what an absent chunk reads as. */
static int follow_absent(struct ncref_entry *entry, struct ncref_batch *batch,
                         struct ncref_error *err)
{
    const struct ncref_chunk_index *index = entry->cell.grid->segment->index;
    if (index && index->absent_may_be_zero)
        NCREF_TRY(index->ops->locate_absent(index, &batch->ref, err));
    if (!batch->ref.is_page) {
        entry->reads_as_zero = batch->ref.reads_as_zero && entry->cell.grid->var->type != NC_STRING;
        ncref_entry_arrive(entry, NCREF_ENTRY_ABSENT);
        return NC_NOERR;
    }
    struct ncref_entry *page = NULL;
    int status = find_page(entry, batch, NULL, &page, err);
    if (status == NC_NOERR)
        wait_for_page(entry, page, batch);
    if (page)
        ncref_entry_unpin(page);
    return status;
}

static int locate(struct ncref_entry *entry, struct ncref_batch *batch, struct path *path,
                  struct ncref_error *err)
{
    const struct ncref_layout *layout = entry->cell.grid->segment->layout;
    if (layout && layout->unreadable && entry->cell.part != NCREF_PART_STORED)
        return ncref_error_copy(err, layout->unreadable);
    NCREF_TRY(ask_index(entry, path, &batch->ref, err));
    while (batch->ref.is_page) {
        if (path->parent)
            ncref_entry_unpin(path->parent);
        *path = (struct path){.parent = path->page};
        NCREF_TRY(find_page(entry, batch, path->parent, &path->page, err));
        if (path->page->state != NCREF_ENTRY_DECODED && path->page->state != NCREF_ENTRY_ABSENT) {
            wait_for_page(entry, path->page, batch);
            return NC_NOERR;
        }
        NCREF_TRY(ask_index(entry, path, &batch->ref, err));
    }
    return batch->ref.kind == NCREF_REF_ABSENT ? follow_absent(entry, batch, err)
                                               : follow(entry, batch, path->page != NULL, err);
}

void ncref_locate(struct ncref_entry *entry, struct ncref_batch *batch)
{
    struct ncref_error err;
    struct path path = {0};
    if (locate(entry, batch, &path, &err) != NC_NOERR)
        ncref_entry_fail(entry, &err);
    if (path.page)
        ncref_entry_unpin(path.page);
    if (path.parent)
        ncref_entry_unpin(path.parent);
}

/* An entry may not have kept the target of a whole object, so the index is asked again. */
static bool name_object(const struct ncref_entry *entry, struct ncref_error *err)
{
    const struct ncref_chunk_index *index = entry->cell.grid->segment->index;
    struct ncref_ref ref = {0};
    struct ncref_error unused;
    bool is_object =
        index && ncref_index_locate(index, entry->cell.chunk, NULL, &ref, &unused) == NC_NOERR &&
        ref.kind == NCREF_REF_OBJECT && !ref.is_page;
    if (is_object)
        ncref_error_prefix(err, "%s", ncref_location_shown(ref.target).text);
    ncref_ref_reset(&ref);
    return is_object;
}

void ncref_name_origin(const struct ncref_entry *entry, struct ncref_error *err)
{
    const struct ncref_fetch_entry *fetched = ncref_fetch_entry_of(entry);
    bool is_page = entry->cell.part == NCREF_PART_PAGE;
    if ((!is_page && name_object(entry, err)) || !fetched->target)
        return;
    if (!is_page && !fetched->is_in_pieces)
        ncref_error_prefix(err, "bytes %" PRIu64 "-%" PRIu64, fetched->offset,
                           fetched->offset + entry->length - 1);
    ncref_error_prefix(err, "%s", ncref_location_shown(fetched->target->location).text);
}

void ncref_fetcher_init(struct ncref_fetcher *fetcher, struct ncref_cache *cache)
{
    fetcher->cache = cache;
    fetcher->locate_again = locate_again;
    fetcher->validator.dataset = cache->dataset;
    fetcher->validator.background = &cache->background;
    ncref_list_init(&fetcher->validator.checks);
    ncref_list_init(&fetcher->validator.unchecked);
}
