#include "write/puts/boxes.h"

#include <stdlib.h>

/* A smaller chunk that is put a second time is likely to be put many more times, so it waits. */
#define LEAST_RESENT_BYTES (64 * NCREF_KIB)

/* One call, and where it has come to. */
struct walk {
    struct ncref_put_cache *cache;
    struct ncref_put_array *array;
    const void *from; /* the values of a put, or null */
    void *to;         /* those of a get */
    struct ncref_put_overlap overlap;
    uint64_t most_count; /* the values that the chunk can come to have */
};

static void find_overlap(struct walk *walk, const uint64_t *at)
{
    const uint64_t *chunk = walk->array->output->stored->chunk;
    struct ncref_put_overlap *overlap = &walk->overlap;
    overlap->own.rank = overlap->part.rank = overlap->box->rank;
    walk->most_count = 1;
    for (int axis = 0; axis < overlap->box->rank; axis++) {
        uint64_t first = overlap->own.first[axis] = at[axis] * chunk[axis];
        uint64_t end = overlap->own.end[axis] = first + chunk[axis];
        overlap->part.first[axis] = ncref_max(first, overlap->box->first[axis]);
        overlap->part.end[axis] = ncref_min(end, overlap->box->end[axis]);
        walk->most_count *= ncref_min(end, walk->array->limit[axis]) - first;
    }
}

static bool is_small(const struct ncref_output_array *output)
{
    return output->stored->chunk_elements * output->value_size < LEAST_RESENT_BYTES;
}

/* Notes a put. Counting is enough to tell when a chunk is worth packing: a wrong guess costs time,
 * but no values. */
static bool becomes_full(const struct walk *walk, struct ncref_put_chunk *chunk)
{
    struct ncref_put_object *object = chunk->object;
    const struct ncref_region *part = &walk->overlap.part;
    bool revises = walk->array->is_shown;
    for (int axis = 0; axis < part->rank; axis++)
        revises &= part->first[axis] < walk->array->shown[axis];
    object->revises |= revises;
    object->is_changed = chunk->is_changed = true;
    chunk->put_count += ncref_region_size(part);
    if (chunk->put_count < walk->most_count)
        return false;
    bool is_again = chunk->was_full || object->was_sent;
    object->missing_chunks -= !chunk->was_full;
    chunk->was_full = true;
    chunk->put_count = 0;
    return !is_again || !is_small(walk->array->output);
}

static int visit_chunk(struct walk *walk, struct ncref_put_object *object, size_t slot,
                       bool *is_full, struct ncref_error *err)
{
    bool is_replaced = walk->from && ncref_region_size(&walk->overlap.part) ==
                                         walk->array->output->stored->chunk_elements;
    struct ncref_put_chunk *chunk = NULL;
    NCREF_TRY(ncref_put_cache_take(walk->cache, object, slot, is_replaced, &chunk, err));
    int status = walk->from ? ncref_put_chunk_write(chunk, &walk->overlap, walk->from, err)
                            : ncref_put_chunk_read(chunk, &walk->overlap, walk->to, err);
    *is_full = walk->from && status == NC_NOERR && becomes_full(walk, chunk);
    ncref_put_cache_give_back(walk->cache, chunk, *is_full);
    return status;
}

/* Whether the box has all the values that the object has now. */
static bool covers(const struct walk *walk, const struct ncref_region *slots)
{
    const struct ncref_region *box = walk->overlap.box;
    const uint64_t *chunk = walk->array->output->stored->chunk;
    for (int axis = 0; axis < box->rank; axis++)
        if (box->first[axis] > slots->first[axis] * chunk[axis] ||
            box->end[axis] <
                ncref_min(slots->end[axis] * chunk[axis], walk->array->var->dims[axis]->length))
            return false;
    return true;
}

static int visit_object(struct walk *walk, const struct ncref_region *all_chunks,
                        const uint64_t *object_at, struct ncref_error *err)
{
    struct ncref_put_array *array = walk->array;
    const uint64_t *lengths = array->output->object_chunks;
    struct ncref_region chunks = ncref_region_part(*all_chunks, lengths, object_at, NULL);
    struct ncref_region slots = chunks;
    for (int axis = 0; axis < slots.rank; axis++) {
        slots.first[axis] = object_at[axis] * lengths[axis];
        slots.end[axis] = slots.first[axis] + lengths[axis];
    }
    struct ncref_put_object *object = NULL;
    const char *path = walk->from && covers(walk, &slots) ? NULL : array->path;
    NCREF_TRY(ncref_put_cache_object(walk->cache, array, object_at, path, &object, err));
    array->goes_back |= walk->from && path && object->was_sent;
    bool is_full = false;
    uint64_t at[NCREF_MAX_RANK];
    ncref_region_start(&chunks, at);
    do {
        find_overlap(walk, at);
        NCREF_TRY(visit_chunk(walk, object, ncref_region_offset(&slots, at), &is_full, err));
    } while (ncref_region_next(&chunks, NULL, at));
    /* Sending a revision hides the store, so that is put off until the next sync if it can be. */
    bool waits = object->revises && ncref_put_cache_is_shown(walk->cache);
    return is_full && object->missing_chunks == 0 && !waits
               ? ncref_put_cache_release(walk->cache, object, err)
               : NC_NOERR;
}

static int visit_box(struct walk *walk, struct ncref_error *err)
{
    const struct ncref_output_array *output = walk->array->output;
    struct ncref_region chunks = ncref_region_cells(*walk->overlap.box, output->stored->chunk);
    struct ncref_region objects = ncref_region_cells(chunks, output->object_chunks);
    uint64_t at[NCREF_MAX_RANK];
    ncref_region_start(&objects, at);
    do
        NCREF_TRY(visit_object(walk, &chunks, at, err));
    while (ncref_region_next(&objects, NULL, at));
    return NC_NOERR;
}

int ncref_box_put(struct ncref_put_cache *cache, struct ncref_put_array *array,
                  const struct ncref_region *box, const void *values, struct ncref_error *err)
{
    array->last_record = box->rank > 0 ? box->first[array->main_axis] : 0;
    struct walk walk = {.cache = cache, .array = array, .from = values, .overlap.box = box};
    NCREF_TRY(visit_box(&walk, err));
    return ncref_put_cache_release_passed(cache, array, err);
}

int ncref_box_get(struct ncref_put_cache *cache, struct ncref_put_array *array,
                  const struct ncref_region *box, void *values, struct ncref_error *err)
{
    size_t string_count = array->output->is_text ? ncref_region_size(box) : 0;
    char **strings = values;
    for (size_t i = 0; i < string_count; i++)
        strings[i] = NULL;
    struct walk walk = {.cache = cache, .array = array, .to = values, .overlap.box = box};
    int status = visit_box(&walk, err);
    for (size_t i = 0; status != NC_NOERR && i < string_count; i++) {
        free(strings[i]);
        strings[i] = NULL;
    }
    return status;
}
