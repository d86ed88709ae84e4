#include "read/fetch/fetch.h"

#include "base/stats.h"
#include "base/thread.h"
#include "io/location.h"
#include "read/cache/use.h"
#include "read/fetch/keep.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct ncref_fetch {
    struct ncref_fetcher *fetcher;
    struct ncref_target *target;
    struct ncref_link entries; /* in the order of their offsets */
    enum ncref_priority priority;
    bool began_ahead;
    uint64_t began_us;
    uint64_t object_bytes; /* the size that the target must have, or 0 */
    size_t reserved_bytes;
    struct ncref_validation validation;
    struct ncref_keeper *keeper; /* or null */

    uint64_t offset;           /* of its first byte, as the items count */
    struct ncref_block joined; /* the bodies of several requests, end to end */
    uint64_t *places;          /* where each body goes in that, if they are pieces; or null */
    const struct ncref_request *failure; /* the first that brought no bytes */
    size_t unfinished;
    size_t request_count;
    struct ncref_request requests[];
};

static struct ncref_fetch_entry *first_entry(const struct ncref_fetch *fetch)
{
    if (ncref_list_is_empty(&fetch->entries))
        return NULL;
    return ncref_waiting_entry(fetch->entries.next);
}

static void cancel(struct ncref_fetch *fetch)
{
    for (size_t i = 0; fetch->unfinished > 0 && i < fetch->request_count; i++)
        ncref_io_cancel(&fetch->requests[i]);
}

void ncref_fetch_withdraw(struct ncref_fetch_entry *entry)
{
    ncref_list_remove(&entry->waiting);
    if (entry->fetch && !first_entry(entry->fetch))
        cancel(entry->fetch);
    if (entry->page)
        ncref_budget_refund(ncref_entry_budget(&entry->cached),
                            ncref_cell_bytes(&entry->cached.cell));
    entry->fetch = NULL;
    entry->page = NULL;
}

void ncref_fetch_promote(const struct ncref_fetch_entry *entry)
{
    struct ncref_fetch *fetch = entry->page ? entry->page->fetch : entry->fetch;
    if (!fetch || fetch->priority == NCREF_DEMAND)
        return;
    fetch->priority = NCREF_DEMAND;
    for (size_t i = 0; i < fetch->request_count; i++)
        ncref_io_promote(&fetch->requests[i]);
}

/* Read-ahead may have merged what the program needs with bytes that cannot be had, as past the end
 * of a cut file. So that is asked for again by itself, unless the server has had its time. */
static void fail_entries(struct ncref_fetch *fetch, const struct ncref_error *err)
{
    const struct ncref_settings *settings = fetch->fetcher->cache->dataset->settings;
    bool tries_again = fetch->began_ahead && !ncref_has_waited_long(settings, fetch->began_us);
    NCREF_LIST_EACH (link, &fetch->entries) {
        struct ncref_entry *cached = &ncref_waiting_entry(link)->cached;
        if (!tries_again || cached->cell.part == NCREF_PART_PAGE || !ncref_entry_is_awaited(cached))
            ncref_entry_fail(cached, err);
    }
    fetch->fetcher->locate_again(fetch->fetcher, &fetch->entries);
}

static size_t wanted_bytes(const struct ncref_fetch *fetch)
{
    size_t bytes = 0;
    NCREF_LIST_EACH (link, &fetch->entries)
        bytes += ncref_waiting_entry(link)->cached.length;
    return bytes;
}

/* Whether the entries' bytes can stay where they are: they use most of the block, and none shares
 * any with another, whose bytes may be swapped in place. */
static bool is_worth_keeping(const struct ncref_fetch *fetch, const struct ncref_block *block)
{
    uint64_t end = 0;
    NCREF_LIST_EACH (link, &fetch->entries) {
        const struct ncref_fetch_entry *entry = ncref_waiting_entry(link);
        if (entry->offset < end)
            return false;
        end = entry->offset + entry->cached.length;
    }
    return wanted_bytes(fetch) >= block->size - block->size / 8;
}

/* Points each entry at its bytes, which are first packed into a smaller block if that pays. */
static int place_bytes(const struct ncref_fetch *fetch, struct ncref_block *block,
                       struct ncref_error *err)
{
    if (fetch->requests->span == NCREF_SPAN_WHOLE)
        first_entry(fetch)->cached.length = block->size;
    struct ncref_block packed = {0};
    if (!is_worth_keeping(fetch, block))
        NCREF_TRY(ncref_block_resize(&packed, wanted_bytes(fetch), err));
    size_t used = 0;
    NCREF_LIST_EACH (link, &fetch->entries) {
        struct ncref_fetch_entry *entry = ncref_waiting_entry(link);
        entry->cached.bytes = block->data + (entry->offset - fetch->offset);
        if (packed.data)
            entry->cached.bytes =
                memcpy(packed.data + used, entry->cached.bytes, entry->cached.length);
        used += entry->cached.length;
    }
    if (packed.data) {
        ncref_block_reset(block);
        *block = packed;
    }
    return NC_NOERR;
}

static int check_object_size(const struct ncref_fetch *fetch, struct ncref_error *err)
{
    uint64_t size = fetch->requests->identity.size;
    if (fetch->object_bytes == 0 || size == fetch->object_bytes || size == NCREF_SIZE_UNKNOWN)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECORRUPT,
                      "%s has %" PRIu64 " bytes, but the chunk's shape and type need %" PRIu64,
                      ncref_location_shown(fetch->target->location).text, size,
                      fetch->object_bytes);
}

static void arrive(struct ncref_fetch *fetch, struct ncref_body *body)
{
    for (struct ncref_fetch_entry *entry; (entry = first_entry(fetch));) {
        ncref_fetch_withdraw(entry);
        entry->cached.body = body;
        if (body)
            body->users++;
        ncref_entry_arrive(&entry->cached, body ? NCREF_ENTRY_STORED : NCREF_ENTRY_ABSENT);
    }
}

static bool is_absent(const struct ncref_fetch *fetch)
{
    return fetch->failure && fetch->failure->outcome == NCREF_GOT_ABSENT &&
           !fetch->target->pin.is_set;
}

static int deliver(struct ncref_fetch *fetch, struct ncref_block *block, struct ncref_error *err)
{
    const struct ncref_request *failure = fetch->failure;
    if (is_absent(fetch)) {
        arrive(fetch, NULL);
        return NC_NOERR;
    }
    if (failure && failure->outcome == NCREF_GOT_ERROR)
        return ncref_error_copy(err, &failure->error);
    if (failure)
        return NCREF_FAIL(err, NCREF_EFETCH, "%s: %s",
                          ncref_location_shown(fetch->target->location).text,
                          failure->outcome == NCREF_GOT_ABSENT ? "it was deleted while it was open"
                                                               : "the request was cancelled");
    NCREF_TRY(check_object_size(fetch, err));
    NCREF_TRY(place_bytes(fetch, block, err));
    struct ncref_body *body = ncref_body_new(fetch->fetcher->cache->budget, block);
    if (!body)
        return NCREF_FAIL_MEMORY(err);
    arrive(fetch, body);
    ncref_body_release(fetch->fetcher->cache->budget, body);
    return NC_NOERR;
}

static struct ncref_block *block_of(struct ncref_fetch *fetch)
{
    return fetch->request_count > 1 ? &fetch->joined : &fetch->requests->body;
}

/* `refusal` says why bytes that arrived may not be used, or is null. */
static void finish(struct ncref_fetch *fetch, const struct ncref_error *refusal)
{
    struct ncref_block *block = block_of(fetch);
    struct ncref_error err;
    ncref_keeper_free(fetch->keeper);
    ncref_budget_refund(fetch->fetcher->cache->budget, fetch->reserved_bytes);
    if (refusal)
        fail_entries(fetch, refusal);
    else if (first_entry(fetch) && deliver(fetch, block, &err) != NC_NOERR)
        fail_entries(fetch, &err);
    ncref_block_reset(block);
    ncref_target_release(fetch->target);
    ncref_background_end(&fetch->fetcher->cache->background);
    free(fetch->places);
    free(fetch);
}

static void on_kept(void *fetch)
{
    finish(fetch, NULL);
}

/* Bytes go to the disk cache before they are delivered, since they may be decoded in place. */
static void on_validated(struct ncref_validation *validation, const struct ncref_error *refusal)
{
    struct ncref_fetch *fetch = NCREF_CONTAINER_OF(validation, struct ncref_fetch, validation);
    if (fetch->keeper && !refusal && !fetch->failure)
        ncref_keeper_write(fetch->keeper, fetch->requests, fetch->request_count, fetch->offset,
                           block_of(fetch), on_kept, fetch);
    else
        finish(fetch, refusal);
}

/* Nothing else ends the fetch now, so the validation may give the lock up. */
static void check_and_finish(struct ncref_fetch *fetch)
{
    if (!first_entry(fetch) || (fetch->failure && !is_absent(fetch)))
        finish(fetch, NULL);
    else
        ncref_validation_ask(&fetch->validation, fetch->failure ? fetch->failure : fetch->requests,
                             fetch->places ? NULL : block_of(fetch));
}

static void on_request_done(struct ncref_request *request)
{
    struct ncref_fetch *fetch = request->context;
    if (fetch->request_count > 1) {
        uint64_t place = fetch->places ? fetch->places[request - fetch->requests]
                                       : request->offset - fetch->offset;
        if (request->outcome == NCREF_GOT_BYTES)
            memcpy(fetch->joined.data + place, request->body.data, request->body.size);
        ncref_block_reset(&request->body);
    }
    ncref_engine_lock();
    fetch->unfinished--;
    if (request->outcome != NCREF_GOT_BYTES && !fetch->failure) {
        fetch->failure = request;
        cancel(fetch);
    }
    if (fetch->unfinished == 0)
        check_and_finish(fetch);
    ncref_engine_unlock();
}

static void free_unstarted(struct ncref_fetch *fetch)
{
    if (fetch) {
        ncref_block_reset(&fetch->joined);
        free(fetch->places);
    }
    free(fetch);
}

static struct ncref_fetch *new_fetch(struct ncref_fetcher *fetcher,
                                     const struct ncref_fetch_item *item, uint64_t length,
                                     size_t request_count, struct ncref_error *err)
{
    struct ncref_fetch *fetch = calloc(1, sizeof *fetch + request_count * sizeof *fetch->requests);
    if (!fetch || (request_count > 1 && ncref_block_resize(&fetch->joined, length, err)) ||
        (item->pieces && !(fetch->places = calloc(request_count, sizeof *fetch->places)))) {
        ncref_error_set(err, NC_ENOMEM, "out of memory for %" PRIu64 " bytes", length);
        free_unstarted(fetch);
        return NULL;
    }
    fetch->validation = (struct ncref_validation){.validator = &fetcher->validator,
                                                  .done = on_validated,
                                                  .target = item->target,
                                                  .is_expected = item->is_expected};
    const struct ncref_chunk_index *index = ncref_item_watched_index(item);
    if (ncref_validation_init(&fetch->validation, index, err) != NC_NOERR) {
        free_unstarted(fetch);
        return NULL;
    }
    fetch->fetcher = fetcher;
    fetch->target = item->target;
    fetch->object_bytes = item->object_bytes;
    fetch->began_us = ncref_now_us();
    fetch->unfinished = fetch->request_count = request_count;
    ncref_list_init(&fetch->entries);
    return fetch;
}

/* Asks for `pieces` if there are any, and else for equal shares of the range. */
static void submit(struct ncref_fetch *fetch, const struct ncref_fetch_item *item,
                   struct ncref_range range, const struct ncref_range *pieces)
{
    uint64_t share = range.length / fetch->request_count;
    fetch->offset = range.offset;
    for (size_t i = 0, place = 0; i < fetch->request_count; i++) {
        struct ncref_request *request = &fetch->requests[i];
        request->location = fetch->target->location;
        request->span = item->span;
        request->offset = range.offset + i * share;
        request->length = i + 1 < fetch->request_count ? share : range.length - i * share;
        if (pieces) {
            request->offset = pieces[i].offset;
            request->length = pieces[i].length;
            fetch->places[i] = place;
            place += pieces[i].length;
        }
        if (item->span == NCREF_SPAN_WHOLE)
            request->length = ncref_cell_most_stored_bytes(&item->entry->cached.cell);
        request->object_bytes = item->object_bytes;
        request->likely_bytes = item->length;
        request->flags = item->may_be_absent ? NCREF_MAY_BE_ABSENT : 0;
        request->priority = fetch->priority;
        request->pin = &fetch->target->pin;
        request->done = on_request_done;
        request->context = fetch;
        ncref_io_submit(fetch->fetcher->cache->dataset->settings, request);
    }
}

void ncref_fetch_start(struct ncref_fetcher *fetcher, const struct ncref_fetch_item *items,
                       size_t count, struct ncref_range range, uint64_t request_bytes,
                       enum ncref_priority priority)
{
    if (items->span == NCREF_SPAN_RANGE && !items->pieces)
        range = ncref_guard_widen(items->target->guard, range);
    uint64_t length = range.length;
    /* Splitting takes the memory before any reply has shown that the bytes exist. */
    bool splits = count == 1 && items->span == NCREF_SPAN_RANGE && !items->target->is_local &&
                  length <= ncref_grid_likely_stored_bytes(items->entry->cached.cell.grid);
    struct ncref_error err;
    struct ncref_ranges pieces = {0};
    size_t shares = splits ? ncref_max(length / request_bytes, 1) : 1;
    struct ncref_fetch *fetch = NULL;
    if (!items->pieces ||
        ncref_ranges_add_part(&pieces, items->pieces, items->piece_count, range, &err) == NC_NOERR)
        fetch = new_fetch(fetcher, items, length, items->pieces ? pieces.count : shares, &err);
    struct ncref_keeper *keeper = ncref_keeper_new(fetcher->cache->dataset->settings, items, count);
    if (!fetch) {
        ncref_ranges_reset(&pieces);
        ncref_keeper_free(keeper);
        for (size_t i = 0; i < count; i++)
            ncref_entry_fail(&items[i].entry->cached, &err);
        ncref_target_release(items->target);
        return;
    }
    fetch->keeper = keeper;
    fetch->priority = priority;
    fetch->began_ahead = priority == NCREF_AHEAD;
    for (size_t i = 0; i < count; i++) {
        items[i].entry->fetch = fetch;
        ncref_list_append(&fetch->entries, &items[i].entry->waiting);
    }
    fetch->reserved_bytes = ncref_block_footprint(wanted_bytes(fetch));
    ncref_budget_charge(fetch->fetcher->cache->budget, fetch->reserved_bytes);
    fetcher->cache->background.count++;
    if (items->entry->cached.cell.part != NCREF_PART_PAGE) {
        ncref_stats_add(NCREF_COUNT_CHUNKS_FETCHED, count);
        ncref_stats_add(NCREF_COUNT_CHUNKS_AHEAD, fetch->began_ahead ? count : 0);
    }
    submit(fetch, items, range, pieces.items);
    ncref_ranges_reset(&pieces);
    ncref_validation_expect(&fetch->validation, priority);
}
