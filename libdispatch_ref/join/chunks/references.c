/* Makes the result's stored arrays, and moves the inputs' references into them, renumbered and with
 * absolute targets. */
#include "join/chunks/arrangement.h"

#include "model/build.h"
#include "model/elements.h"
#include "model/version.h"

#include <stdlib.h>
#include <string.h>

#define PROBE_BATCH 512

/* A reference, and its place in the result. */
struct moved_ref {
    struct ncref_chunk_index *index;
    uint64_t chunk;
    struct ncref_ref ref;
};

/* The walk over one array of an input. */
struct mover {
    const struct ncref_var *var; /* of the result */
    int axis;
    const struct ncref_input_array *array;
    const struct ncref_array_piece *pieces; /* those that take from it, in ascending order */
    size_t piece_count;
    uint64_t rows;              /* of its chunks along the axis */
    uint64_t inner;             /* chunks from one row to the next */
    struct ncref_map locations; /* targets as written to locations, owned */
    struct ncref_ranges cut;    /* the pieces of the reference that was cut last */
    /* Chunks of a Zarr store that may not exist. A set must know, since there it is an error. */
    struct moved_ref *probes;
    size_t probe_count, probe_capacity;
};

static int take_probe(const struct mover *mover, const struct moved_ref *probe,
                      const struct ncref_request *reply, struct ncref_error *err)
{
    NCREF_TRY(ncref_index_check_object(mover->array->segment->index, reply, err));
    if (reply->outcome != NCREF_GOT_ABSENT)
        return ncref_index_put(probe->index, probe->chunk, &probe->ref, err);
    return ncref_check_absent(mover->array->from->input->dataset->settings, probe->ref.is_expected,
                              reply->location, err);
}

static int run_probes(struct mover *mover, struct ncref_error *err)
{
    size_t count = mover->probe_count;
    struct ncref_request *requests = calloc(count, sizeof *requests);
    if (!requests)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        requests[i] = (struct ncref_request){.location = mover->probes[i].ref.target,
                                             .span = NCREF_SPAN_START,
                                             .length = 1,
                                             .flags = NCREF_MAY_BE_ABSENT | NCREF_ANY_CODING};
    int status = ncref_io_run(mover->array->from->input->dataset->settings, requests, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == NC_NOERR)
            status = take_probe(mover, &mover->probes[i], &requests[i], err);
        ncref_block_reset(&requests[i].body);
    }
    free(requests);
    mover->probe_count = 0;
    return status;
}

static int put(struct mover *mover, const struct moved_ref *moved, struct ncref_error *err)
{
    if (!moved->ref.may_be_absent)
        return ncref_index_put(moved->index, moved->chunk, &moved->ref, err);
    if (!NCREF_RESERVE(mover->probes, mover->probe_capacity, mover->probe_count + 1))
        return NCREF_FAIL_MEMORY(err);
    mover->probes[mover->probe_count++] = *moved;
    return mover->probe_count == PROBE_BATCH ? run_probes(mover, err) : NC_NOERR;
}

static int cut_pieces(struct mover *mover, struct ncref_range part, struct ncref_ref *ref,
                      struct ncref_error *err)
{
    mover->cut.count = 0;
    NCREF_TRY(ncref_ranges_add_part(&mover->cut, ref->pieces, ref->piece_count, part, err));
    ref->pieces = mover->cut.items;
    ref->piece_count = mover->cut.count;
    return NC_NOERR;
}

/* Narrows a reference to one of `cuts` equal parts of its bare chunk. */
static int cut(struct mover *mover, uint64_t number, uint64_t cuts, struct ncref_ref *ref,
               struct ncref_error *err)
{
    const struct ncref_chunk_index *index = mover->array->segment->index;
    uint64_t bytes = index->layout->chunk_elements * index->layout->dtype.size;
    if (ref->kind != NCREF_REF_OBJECT && ref->length != bytes)
        return NCREF_FAIL(err, NCREF_EBROKEN, "a chunk of %s has %zu bytes, not %zu", index->name,
                          (size_t)ref->length, (size_t)bytes);
    ref->length = bytes / cuts;
    if (ref->kind == NCREF_REF_INLINE) {
        ref->bytes += number * ref->length;
        return NC_NOERR;
    }
    if (ref->kind == NCREF_REF_PIECES)
        return cut_pieces(mover, (struct ncref_range){number * ref->length, ref->length}, ref, err);
    ref->offset = (ref->kind == NCREF_REF_RANGE ? ref->offset : 0) + number * ref->length;
    ref->kind = NCREF_REF_RANGE;
    return NC_NOERR;
}

static int move_to_piece(struct mover *mover, const struct ncref_array_piece *piece, uint64_t chunk,
                         const struct ncref_ref *ref, struct ncref_error *err)
{
    /* The result is still being built, so its indexes may change. */
    struct ncref_chunk_index *index =
        (struct ncref_chunk_index *)mover->var->segments[piece->segment].index;
    bool is_scalar = mover->var->rank == 0;
    uint64_t length = mover->array->chunk[mover->axis];
    uint64_t step = is_scalar ? 1 : index->layout->chunk[mover->axis];
    uint64_t outer = chunk / mover->inner / mover->rows * index->layout->grid[mover->axis];
    uint64_t low = chunk / mover->inner % mover->rows * length;
    uint64_t end = ncref_min(low + length, piece->first + piece->count);
    for (uint64_t at = ncref_max(low, piece->first); at < end; at += step) {
        uint64_t row = (piece->start + at - piece->first) / step;
        struct moved_ref moved = {index, (outer + row) * mover->inner + chunk % mover->inner, *ref};
        if (step != length)
            NCREF_TRY(cut(mover, (at - low) / step, length / step, &moved.ref, err));
        NCREF_TRY(put(mover, &moved, err));
    }
    return NC_NOERR;
}

static int move_ref(void *context, uint64_t chunk, const struct ncref_ref *ref,
                    struct ncref_error *err)
{
    struct mover *mover = context;
    uint64_t length = mover->array->chunk[mover->axis];
    uint64_t start = chunk / mover->inner % mover->rows * length;
    size_t low = 0;
    for (size_t high = mover->piece_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (mover->pieces[middle].first + mover->pieces[middle].count <= start)
            low = middle + 1;
        else
            high = middle;
    }
    struct ncref_ref located = *ref;
    for (; low < mover->piece_count && mover->pieces[low].first < start + length; low++) {
        if (ref->kind != NCREF_REF_INLINE)
            NCREF_TRY(ncref_input_locate(mover->array->from->input, ref, &mover->locations,
                                         &located.target, err));
        NCREF_TRY(move_to_piece(mover, &mover->pieces[low], chunk, &located, err));
    }
    return NC_NOERR;
}

/* An append leaves the set's first pages unread if their chunks keep their numbers. Returns how
 * many. */
static size_t keep_pages(const struct mover *mover)
{
    const struct ncref_input_array *array = mover->array;
    const struct ncref_array_piece *piece = mover->pieces;
    const struct ncref_chunk_index *old = array->segment->index;
    struct ncref_chunk_index *index =
        (struct ncref_chunk_index *)mover->var->segments[piece->segment].index;
    if (!array->from->input->rules.keeps_pages || old->counted_count == 0 || mover->axis != 0 ||
        piece->first != 0 || piece->start != 0 || index->layout->chunk[0] != array->chunk[0])
        return 0;
    uint64_t whole_pages = piece->count / array->chunk[0] * mover->inner / old->page_chunks;
    index->kept_from = old;
    while (index->kept_count < old->counted_count &&
           old->counted[index->kept_count].number < whole_pages)
        index->kept_count++;
    return index->kept_count;
}

static int move_array(struct mover *mover, struct ncref_error *err)
{
    const struct ncref_input_array *array = mover->array;
    mover->rows = ncref_ceil_div(array->shape[mover->axis], array->chunk[mover->axis]);
    mover->inner = 1;
    for (int later = mover->axis + 1; later < mover->var->rank; later++)
        mover->inner *= ncref_ceil_div(array->shape[later], array->chunk[later]);
    int status =
        ncref_index_each_ref_after(array->segment->index, keep_pages(mover), move_ref, mover, err);
    if (status == NC_NOERR && mover->probe_count > 0)
        status = run_probes(mover, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", array->from->input->name);
    ncref_map_reset(&mover->locations, free);
    ncref_ranges_reset(&mover->cut);
    free(mover->probes);
    return status;
}

/* By input and segment, not by address, so that the same sources always give the same set. */
static int by_origin(const void *left, const void *right)
{
    const struct ncref_array_piece *a = left;
    const struct ncref_array_piece *b = right;
    int order = NCREF_ORDER(a->array->from->input->position, b->array->from->input->position);
    if (order == 0)
        order = NCREF_ORDER(a->array->segment->start, b->array->segment->start);
    return order != 0 ? order : NCREF_ORDER(a->first + a->count, b->first + b->count);
}

static int add_array(const struct ncref_input_array *made, bool unpacks, struct ncref_var *var,
                     struct ncref_error *err)
{
    const struct ncref_layout *model = made->segment->layout;
    const struct ncref_translation *how = made->segment->translation;
    struct ncref_layout_spec spec = {.rank = var->rank,
                                     .shape = made->shape,
                                     .chunk = made->chunk,
                                     .dtype = model->dtype,
                                     .codecs = model->codecs,
                                     .has_compressor = model->has_compressor,
                                     .is_order_f = model->is_transposed};
    struct ncref_placement placement = {.skipped = made->skipped,
                                        .absent = made->has_absent ? &made->absent : NULL};
    if (unpacks)
        placement.packed_attrs =
            how && how->is_packed ? &how->packed_attrs : &made->from->var->attrs;
    struct ncref_layout *layout;
    struct ncref_chunk_index *index;
    NCREF_TRY(ncref_layout_new(&spec, &layout, err));
    return ncref_var_add_array(var->group->dataset, var, layout, &placement, &index, err);
}

int ncref_arrangement_store(struct ncref_arrangement *arrangement, struct ncref_var *var,
                            struct ncref_error *err)
{
    struct ncref_array_piece *pieces = arrangement->pieces;
    const uint64_t *gap_chunk = arrangement->segments[pieces->segment].chunk;
    var->segment_axis = arrangement->segment_axis;
    for (size_t i = 0; i < arrangement->segment_count; i++) {
        const struct ncref_input_array *made = &arrangement->segments[i];
        NCREF_TRY(made->from
                      ? add_array(made, arrangement->unpacks, var, err)
                      : ncref_var_add_gap(var, gap_chunk, made->shape[var->segment_axis], err));
    }
    qsort(pieces, arrangement->piece_count, sizeof *pieces, by_origin);
    for (size_t first = 0, end = 0; first < arrangement->piece_count; first = end) {
        while (end < arrangement->piece_count && pieces[end].array == pieces[first].array)
            end++;
        struct mover mover = {var, arrangement->axis, pieces[first].array, pieces + first,
                              .piece_count = end - first};
        NCREF_TRY(move_array(&mover, err));
    }
    return NC_NOERR;
}
