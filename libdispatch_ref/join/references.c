/* Moves references from the inputs' arrays to the result's, renumbered and with absolute targets.
 */
#include "join/arrangement.h"

#include "io/io.h"
#include "model/build.h"
#include "sources/zarr/store.h"
#include "sources/zarr/version.h"

#include <stdlib.h>
#include <string.h>

#define PROBE_BATCH 512

/* A chunk of a Zarr store that may not exist. A set must know, since there it would be an error. */
struct probe {
    const struct ncref_node *node;
    uint64_t chunk;
    struct ncref_ref ref;
};

/* The walk over one stored array. */
struct mover {
    const struct ncref_arrangement *arrangement;
    struct ncref_store *store;
    const struct ncref_part_piece *pieces; /* those that take from it, in ascending order */
    size_t piece_count;
    uint64_t rows;               /* of its chunks along the axis */
    uint64_t inner;              /* chunks from one row to the next */
    struct ncref_map *locations; /* targets as written to locations, owned */
    struct probe *probes;
    size_t probe_count;
};

static int locate(struct mover *mover, const struct ncref_ref *ref, const char **location,
                  struct ncref_error *err)
{
    struct ncref_map_entry *entry =
        ncref_map_add(mover->locations, ref->target, strlen(ref->target));
    if (!entry)
        return NCREF_FAIL_MEMORY(err);
    if (!entry->value) {
        char *found;
        NCREF_TRY(ncref_ref_location(mover->pieces->form->holding->input->dataset->store, ref,
                                     &found, err));
        entry->value = found;
    }
    *location = entry->value;
    return NC_NOERR;
}

static int take_probe(struct mover *mover, const struct probe *probe,
                      const struct ncref_request *reply, struct ncref_error *err)
{
    const struct ncref_stored_form *form = mover->pieces->form;
    const struct ncref_store *from = form->holding->input->dataset->store;
    NCREF_TRY(ncref_index_check_object(&form->segment->node->index, reply, err));
    if (reply->outcome == NCREF_GOT_ABSENT)
        return ncref_check_absent(from->settings, probe->ref.is_expected, reply->location, err);
    return ncref_index_put((struct ncref_chunk_index *)&probe->node->index, probe->chunk,
                           &probe->ref, err);
}

static int run_probes(struct mover *mover, struct ncref_error *err)
{
    size_t count = mover->probe_count;
    struct ncref_request *requests = calloc(count + 1, sizeof *requests);
    if (!requests)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        requests[i] = (struct ncref_request){.location = mover->probes[i].ref.target,
                                             .span = NCREF_SPAN_START,
                                             .length = 1,
                                             .flags = NCREF_MAY_BE_ABSENT | NCREF_ANY_CODING};
    int status = ncref_io_run(ncref_settings_current(), requests, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR)
            status = take_probe(mover, &mover->probes[i], &requests[i], err);
        ncref_block_reset(&requests[i].body);
    }
    free(requests);
    mover->probe_count = 0;
    return status;
}

static int put(struct mover *mover, struct probe moved, bool may_be_absent, struct ncref_error *err)
{
    if (!may_be_absent)
        return ncref_index_put((struct ncref_chunk_index *)&moved.node->index, moved.chunk,
                               &moved.ref, err);
    if (!mover->probes)
        mover->probes = calloc(PROBE_BATCH, sizeof *mover->probes);
    if (!mover->probes)
        return NCREF_FAIL_MEMORY(err);
    mover->probes[mover->probe_count++] = moved;
    return mover->probe_count == PROBE_BATCH ? run_probes(mover, err) : NC_NOERR;
}

/* Narrows a reference to one of `cuts` equal parts of its bare chunk. */
static int cut(const struct ncref_stored_form *form, uint64_t number, uint64_t cuts,
               struct ncref_ref *ref, struct ncref_error *err)
{
    const struct ncref_layout *array = form->segment->node->array;
    uint64_t bytes = array->chunk_elements * array->dtype.size;
    if (ref->kind != NCREF_REF_OBJECT && ref->length != bytes)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk of %s has %zu bytes, not %zu",
                          form->segment->node->path, (size_t)ref->length, (size_t)bytes);
    ref->length = bytes / cuts;
    if (ref->kind == NCREF_REF_INLINE) {
        ref->bytes += number * ref->length;
        return NC_NOERR;
    }
    ref->offset = (ref->kind == NCREF_REF_RANGE ? ref->offset : 0) + number * ref->length;
    ref->kind = NCREF_REF_RANGE;
    return NC_NOERR;
}

static int move_to_piece(struct mover *mover, const struct ncref_part_piece *piece, uint64_t chunk,
                         const struct ncref_ref *ref, struct ncref_error *err)
{
    int axis = mover->arrangement->axis;
    const struct ncref_part *part = &mover->arrangement->parts[piece->part];
    uint64_t length = piece->form->chunk[axis];
    uint64_t step = part->chunk[axis];
    uint64_t low = chunk / mover->inner % mover->rows * length;
    uint64_t outer = chunk / mover->inner / mover->rows * ncref_ceil_div(part->shape[axis], step);
    uint64_t end = ncref_min(low + length, piece->first + piece->count);

    struct ncref_ref whole = {.kind = ref->kind,
                              .offset = ref->offset,
                              .length = ref->length,
                              .bytes = ref->bytes,
                              .is_expected = ref->is_expected};
    if (ref->kind != NCREF_REF_INLINE)
        NCREF_TRY(locate(mover, ref, &whole.target, err));
    for (uint64_t at = ncref_max(low, piece->first); at < end; at += step) {
        uint64_t row = (piece->start + at - piece->first) / step;
        struct probe moved = {part->node, (outer + row) * mover->inner + chunk % mover->inner,
                              whole};
        if (step != length)
            NCREF_TRY(cut(piece->form, (at - low) / step, length / step, &moved.ref, err));
        NCREF_TRY(put(mover, moved, ref->may_be_absent, err));
    }
    return NC_NOERR;
}

static int move_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err)
{
    struct mover *mover = context;
    uint64_t length = mover->pieces->form->chunk[mover->arrangement->axis];
    uint64_t start = chunk / mover->inner % mover->rows * length;
    size_t low = 0;
    size_t high = mover->piece_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mover->pieces[middle].first + mover->pieces[middle].count <= start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < mover->piece_count && mover->pieces[low].first < start + length; low++)
        NCREF_TRY(move_to_piece(mover, &mover->pieces[low], chunk, ref, err));
    return NC_NOERR;
}

static int move_form(struct mover *mover, struct ncref_error *err)
{
    const struct ncref_stored_form *form = mover->pieces->form;
    const struct ncref_input_set *input = form->holding->input;
    int axis = mover->arrangement->axis;
    mover->rows = ncref_ceil_div(form->shape[axis], form->chunk[axis]);
    mover->inner = 1;
    for (int later = axis + 1; later < mover->arrangement->rank; later++)
        mover->inner *= ncref_ceil_div(form->shape[later], form->chunk[later]);

    struct ncref_map locations = {0};
    mover->locations = &locations;
    int status = ncref_index_each_ref(&form->segment->node->index, move_ref, mover, err);
    if (status == NC_NOERR && mover->probe_count > 0)
        status = run_probes(mover, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", input->name);
    ncref_map_reset(&locations, free);
    free(mover->probes);
    return status;
}

/* By input and segment, not by address, so that the same sources always give the same set. */
static int by_origin(const void *left, const void *right)
{
    const struct ncref_part_piece *a = left;
    const struct ncref_part_piece *b = right;
    const uint64_t keys[2][3] = {
        {a->form->holding->input->given, a->form->segment->start, a->first + a->count},
        {b->form->holding->input->given, b->form->segment->start, b->first + b->count}};
    for (int i = 0; i < 3; i++)
        if (keys[0][i] != keys[1][i])
            return keys[0][i] < keys[1][i] ? -1 : 1;
    return 0;
}

int ncref_arrangement_write(struct ncref_arrangement *arrangement, struct ncref_store *store,
                            struct ncref_error *err)
{
    struct ncref_part_piece *pieces = arrangement->pieces;
    size_t count = arrangement->piece_count;
    if (count > 1)
        qsort(pieces, count, sizeof *pieces, by_origin);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pieces[end].form == pieces[first].form)
            end++;
        struct mover mover = {.arrangement = arrangement,
                              .store = store,
                              .pieces = pieces + first,
                              .piece_count = end - first};
        NCREF_TRY(move_form(&mover, err));
    }
    return NC_NOERR;
}
