/* Visits an array's references in the order of its chunks. Manifests that are split along a later
 * axis take turns, so they are merged. Each is in memory only from its first chunk to its last. */
#include "sources/icechunk/index.h"

#include "sources/icechunk/manifest.h"

#include <stdlib.h>

#define MANIFESTS_AT_ONCE 16

/* A manifest that is under way. */
struct cursor {
    const struct ncref_extent *extent;
    struct ncref_block page;
    struct ncref_manifest manifest;
    size_t number;  /* of its next reference, */
    uint64_t chunk; /* which is for this chunk */
};

struct walk {
    const struct ncref_icechunk_array *array;
    size_t started;               /* how many of the extents */
    struct ncref_key_batch batch; /* the files of the group that the last of those is in */
    struct cursor **heap;         /* with the least `chunk` first */
    size_t count;
    size_t capacity;
};

static void free_cursor(struct cursor *cursor)
{
    ncref_manifest_reset(&cursor->manifest);
    ncref_block_reset(&cursor->page);
    free(cursor);
}

/* Passes over references outside the extent, which do not count. False at the end. */
static bool settle(const struct ncref_icechunk_array *array, struct cursor *cursor)
{
    uint64_t at[NCREF_MAX_RANK];
    for (; cursor->number < cursor->manifest.refs.count; cursor->number++) {
        ncref_manifest_position(&cursor->manifest, cursor->number, at);
        if (ncref_extent_box_holds(cursor->extent->box, array->rank, at)) {
            cursor->chunk = ncref_grid_number(array->rank, array->grid, at);
            return true;
        }
    }
    return false;
}

static void push(struct walk *walk, struct cursor *cursor)
{
    size_t at = walk->count++;
    for (; at > 0 && walk->heap[(at - 1) / 2]->chunk > cursor->chunk; at = (at - 1) / 2)
        walk->heap[at] = walk->heap[(at - 1) / 2];
    walk->heap[at] = cursor;
}

/* Moves the first cursor on, and then to its place in the heap. */
static void advance(struct walk *walk)
{
    struct cursor *cursor = walk->heap[0];
    cursor->number++;
    if (!settle(walk->array, cursor)) {
        struct cursor *last = walk->heap[--walk->count];
        free_cursor(cursor);
        if (walk->count == 0)
            return;
        cursor = last;
    }
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < walk->count; at = child) {
        child += child + 1 < walk->count && walk->heap[child + 1]->chunk < walk->heap[child]->chunk;
        if (walk->heap[child]->chunk >= cursor->chunk)
            break;
        walk->heap[at] = walk->heap[child];
    }
    walk->heap[at] = cursor;
}

static int fetch_group(struct walk *walk, struct ncref_error *err)
{
    const struct ncref_icechunk_array *array = walk->array;
    const struct ncref_store *store = array->repository->store;
    size_t end = ncref_min(walk->started + MANIFESTS_AT_ONCE, array->extent_count);
    ncref_key_batch_reset(&walk->batch);
    for (size_t i = walk->started; i < end; i++)
        NCREF_TRY(ncref_icechunk_ask_for(&walk->batch, store->location, "manifests",
                                         &array->extents[i].manifest, err));
    return ncref_io_run(store->settings, walk->batch.requests, walk->batch.count, err);
}

static int start_next(struct walk *walk, struct ncref_error *err)
{
    const struct ncref_icechunk_array *array = walk->array;
    if (walk->started % MANIFESTS_AT_ONCE == 0)
        NCREF_TRY(fetch_group(walk, err));
    struct cursor *cursor = NULL;
    if (!NCREF_RESERVE(walk->heap, walk->capacity, walk->count + 1) ||
        !(cursor = calloc(1, sizeof *cursor)))
        return NCREF_FAIL_MEMORY(err);
    struct ncref_block *file = &walk->batch.requests[walk->started % MANIFESTS_AT_ONCE].body;
    cursor->extent = &array->extents[walk->started++];
    int status = ncref_manifest_parse(file->data, file->size, &cursor->extent->manifest,
                                      array->node_id, array->rank, &cursor->page, err);
    ncref_block_reset(file);
    if (status == NC_NOERR)
        cursor->manifest = ncref_manifest_in(&cursor->page);
    else
        ncref_error_prefix(err, "manifests/%s", cursor->extent->manifest.text);
    if (status == NC_NOERR && settle(array, cursor))
        push(walk, cursor);
    else
        free_cursor(cursor);
    return status;
}

static bool must_start_next(const struct walk *walk)
{
    return walk->started < walk->array->extent_count &&
           (walk->count == 0 ||
            walk->array->extents[walk->started].first_chunk <= walk->heap[0]->chunk);
}

static int visit_all(struct walk *walk, struct ncref_ref *ref, ncref_ref_visitor *visit,
                     void *context, struct ncref_error *err)
{
    for (uint64_t unvisited = 0;; advance(walk)) {
        while (must_start_next(walk))
            NCREF_TRY(start_next(walk, err));
        if (walk->count == 0)
            return NC_NOERR;
        struct cursor *cursor = walk->heap[0];
        if (cursor->chunk < unvisited)
            return ncref_extents_fail_overlap(err);
        unvisited = cursor->chunk + 1;
        NCREF_TRY(ncref_manifest_ref(&cursor->manifest, cursor->number,
                                     &walk->array->repository->containers, ref, err));
        NCREF_TRY(visit(context, cursor->chunk, ref, err));
    }
}

int ncref_icechunk_each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit,
                            void *context, struct ncref_error *err)
{
    struct walk walk = {.array = (const struct ncref_icechunk_array *)index};
    struct ncref_ref ref = {0};
    int status = visit_all(&walk, &ref, visit, context, err);
    ncref_ref_reset(&ref);
    for (size_t i = 0; i < walk.count; i++)
        free_cursor(walk.heap[i]);
    free(walk.heap);
    ncref_key_batch_reset(&walk.batch);
    return status;
}
