#include "join/chunks/arrangement.h"

#include "model/elements.h"

#include <stdlib.h>

/* Bare chunks are cut smaller to keep one array, unless that makes very many very small ones. */
#define LEAST_CUT_BYTES (4 * NCREF_KIB)
#define MOST_SMALL_CUTS 100000

struct arranger {
    const struct ncref_arrangement_spec *spec;
    struct ncref_arrangement *result;
    struct ncref_array_piece *found; /* in order; `start` counts from the variable's start */
    size_t found_count, found_capacity;
    const struct ncref_input_var *misfit; /* one whose chunks no arrangement can take */
    struct ncref_error *err;
};

static void free_array(void *array)
{
    if (array)
        ncref_json_free(((struct ncref_input_array *)array)->codecs);
    free(array);
}

void ncref_arrangement_free(struct ncref_arrangement *arrangement)
{
    if (!arrangement)
        return;
    ncref_map_reset(&arrangement->arrays, free_array);
    free(arrangement->pieces);
    free(arrangement->segments);
    free(arrangement);
}

struct chunk_count {
    uint64_t present;
    bool has_targets;
};

static int count_chunk(void *context, uint64_t chunk, const struct ncref_ref *ref,
                       struct ncref_error *err)
{
    (void)chunk;
    (void)err;
    struct chunk_count *count = context;
    count->present += !ref->may_be_absent;
    count->has_targets |= ref->kind != NCREF_REF_INLINE;
    return NC_NOERR;
}

static int describe_array(struct arranger *in, struct ncref_input_array *array)
{
    const struct ncref_input_var *from = array->from;
    const struct ncref_layout *layout = array->segment->layout;
    const struct ncref_translation *how = array->segment->translation;
    bool is_unpacked = how && how->is_packed;
    if (!ncref_layout_can_be_referenced(layout) ||
        (ncref_dtype_shown_as(&layout->dtype) != from->var->type && !is_unpacked)) {
        in->misfit = from;
        return NC_NOERR;
    }
    for (int axis = 0, own = 0; axis < in->result->rank; axis++) {
        bool is_added = layout->rank == 0 || (from->adds_axis && axis == from->axis);
        array->shape[axis] = is_added ? 1 : layout->shape[own];
        array->chunk[axis] = is_added ? 1 : layout->chunk[own++];
    }
    array->skipped = how ? how->skipped : 0;
    array->codecs =
        layout->unreadable ? ncref_json_copy(layout->codecs) : ncref_layout_decoding_codecs(layout);
    if (!array->codecs)
        return NCREF_FAIL_MEMORY(in->err);

    const struct ncref_chunk_index *index = array->segment->index;
    struct chunk_count count = {ncref_index_counted_refs(index, index->counted_count),
                                index->counted_count > 0};
    NCREF_TRY(
        ncref_index_each_ref_after(index, index->counted_count, count_chunk, &count, in->err));
    in->result->has_targets |= count.has_targets;
    array->has_absent = count.present < layout->chunk_count;
    if (is_unpacked) {
        array->packing = how->packing;
        array->absent = how->stored_absent;
        return NC_NOERR;
    }
    if (array->has_absent)
        NCREF_TRY(ncref_segment_absent(from->var, array->segment, &array->absent, in->err));
    return in->spec->unpacks ? ncref_input_var_packing(from, &array->packing, in->err) : NC_NOERR;
}

/* Finds a range in a segment, from whose start its `first` counts. The segment may be null. */
static int add_found(struct arranger *in, struct ncref_step_range range,
                     const struct ncref_segment *segment)
{
    struct ncref_array_piece piece = {NULL, range.first, range.count, range.start, 0};
    if (segment && segment->index) {
        uintptr_t address = (uintptr_t)segment;
        struct ncref_input_array *array =
            ncref_map_obtain(&in->result->arrays, &address, sizeof address, sizeof *array);
        if (!array)
            return NCREF_FAIL_MEMORY(in->err);
        if (!array->from) {
            *array = (struct ncref_input_array){.from = range.from, .segment = segment};
            NCREF_TRY(describe_array(in, array));
        }
        piece.array = array;
        piece.first += in->result->axis == in->result->segment_axis ? array->skipped : 0;
    }
    if (!piece.array && in->found_count > 0 && !in->found[in->found_count - 1].array) {
        in->found[in->found_count - 1].count += piece.count;
        return NC_NOERR;
    }
    if (!NCREF_RESERVE(in->found, in->found_capacity, in->found_count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    in->found[in->found_count++] = piece;
    return NC_NOERR;
}

/* Cuts a range where its input's segments meet. */
static int find_in_range(struct arranger *in, struct ncref_step_range range)
{
    const struct ncref_var *var = range.from ? range.from->var : NULL;
    if (var && range.from->axis < 0 && var->rank > 0)
        range.count = var->shape[var->segment_axis];
    if (var && range.from->adds_axis) { /* each step refers to the same chunks */
        for (uint64_t i = 0; i < range.count; i++)
            NCREF_TRY(add_found(in, (struct ncref_step_range){range.from, 0, range.start + i, 1},
                                var->segments));
        return NC_NOERR;
    }
    if (!var || var->segment_count == 1)
        return add_found(in, range, var ? var->segments : NULL);
    for (uint64_t done = 0, i = ncref_var_segment_at(var, range.first); done < range.count; i++) {
        const struct ncref_segment *segment = &var->segments[i];
        uint64_t first = range.first + done - segment->start;
        uint64_t count = ncref_min(range.count - done, segment->shape[var->segment_axis] - first);
        struct ncref_step_range within = {range.from, first, range.start + done, count};
        NCREF_TRY(add_found(in, within, segment));
        done += count;
    }
    return NC_NOERR;
}

static bool have_same_elements(const struct ncref_dtype *a, const struct ncref_dtype *b)
{
    nc_type type = ncref_dtype_shown_as(a);
    return type == ncref_dtype_shown_as(b) && a->size == b->size &&
           (type != NC_STRING || a->kind == b->kind) &&
           (a->size <= 1 || a->big_endian == b->big_endian);
}

/* Whether two arrays are alike in all but their lengths along the pieces' axis. */
static bool are_alike(const struct arranger *in, const struct ncref_input_array *a,
                      const struct ncref_input_array *b)
{
    for (int axis = 0; axis < in->result->rank; axis++)
        if (axis != in->result->axis &&
            (a->chunk[axis] != b->chunk[axis] || a->shape[axis] != b->shape[axis]))
            return false;
    return have_same_elements(&a->segment->layout->dtype, &b->segment->layout->dtype) &&
           a->segment->layout->is_transposed == b->segment->layout->is_transposed &&
           ncref_json_equal(a->codecs, b->codecs) && ncref_packing_equals(&a->packing, &b->packing);
}

/* Lets an array's absent chunks read as `absent`, unless some must read as something else. */
static bool agree_on_absent(struct ncref_input_array *made, const union ncref_value *absent)
{
    if (!made->has_absent)
        made->absent = *absent;
    made->has_absent = true;
    return ncref_value_equals(ncref_dtype_shown_as(&made->segment->layout->dtype), &made->absent,
                              absent);
}

/* Whether the chunks of `array` can lie among those of `made`, if their lengths allow it. */
static bool can_take(const struct arranger *in, struct ncref_input_array *made,
                     const struct ncref_input_array *array)
{
    return are_alike(in, made, array) &&
           (!array->has_absent || agree_on_absent(made, &array->absent));
}

/* Part of a chunk is a range of bytes only if chunks are bare elements, cut along their first axis.
 */
static bool can_cut_to(const struct arranger *in, const struct ncref_input_array *made)
{
    const struct ncref_layout *layout = made->segment->layout;
    long double bytes = (long double)layout->dtype.size;
    long double count = 1;
    for (int axis = 0; axis < in->result->rank; axis++) {
        if (axis < in->result->axis && made->chunk[axis] != 1)
            return false;
        bytes *= (long double)made->chunk[axis];
        count *= (long double)ncref_ceil_div(made->shape[axis], made->chunk[axis]);
    }
    return in->spec->may_cut && !made->codecs->first && !layout->unreadable &&
           !layout->is_transposed && (bytes >= LEAST_CUT_BYTES || count <= MOST_SMALL_CUTS);
}

/* Null if all that was found is a gap. */
static const struct ncref_input_array *first_array(const struct arranger *in)
{
    for (size_t i = 0; i < in->found_count; i++)
        if (in->found[i].array)
            return in->found[i].array;
    return NULL;
}

/* Whether all pieces found lie on the grid of one array, which is then `made`. */
static bool form_one_array(const struct arranger *in, struct ncref_input_array *made)
{
    int axis = in->result->axis;
    const struct ncref_input_array *model = first_array(in);
    const struct ncref_array_piece *last = &in->found[in->found_count - 1];
    *made = *model;
    made->shape[axis] = last->start + last->count;
    made->skipped = axis == in->result->segment_axis ? 0 : model->skipped;
    bool is_cut = false;
    for (const struct ncref_array_piece *piece = in->found; piece <= last; piece++) {
        const struct ncref_input_array *array = piece->array;
        uint64_t step = ncref_gcd(ncref_gcd(made->chunk[axis], piece->start),
                                  array ? ncref_gcd(array->chunk[axis], piece->first) : 0);
        is_cut |= step != model->chunk[axis] || (array && step != array->chunk[axis]);
        made->chunk[axis] = step;
        if (array ? !can_take(in, made, array)
                  : in->spec->unpacks || !agree_on_absent(made, &in->spec->fill))
            return false;
    }
    return !is_cut || can_cut_to(in, made);
}

static int add_segment(struct arranger *in, const struct ncref_input_array *made)
{
    struct ncref_arrangement *result = in->result;
    if (!NCREF_RESERVE(result->segments, result->segment_capacity, result->segment_count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    result->segments[result->segment_count++] = *made;
    return NC_NOERR;
}

static int add_gap(struct arranger *in, uint64_t length)
{
    struct ncref_input_array gap = {0};
    gap.shape[in->result->segment_axis] = length;
    return add_segment(in, &gap);
}

/* Gives a piece to the last segment. */
static int add_piece(struct arranger *in, struct ncref_array_piece piece)
{
    struct ncref_arrangement *result = in->result;
    if (!NCREF_RESERVE(result->pieces, result->piece_capacity, result->piece_count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    piece.segment = result->segment_count - 1;
    result->pieces[result->piece_count++] = piece;
    return NC_NOERR;
}

static int add_all_found(struct arranger *in, const struct ncref_input_array *made)
{
    NCREF_TRY(add_segment(in, made));
    for (size_t i = 0; i < in->found_count; i++)
        if (in->found[i].array)
            NCREF_TRY(add_piece(in, in->found[i]));
    return NC_NOERR;
}

/* Adds a piece that starts on a chunk's edge: to the last segment if it goes on with that one. */
static int add_aligned(struct arranger *in, struct ncref_array_piece piece, uint64_t skipped)
{
    struct ncref_arrangement *result = in->result;
    int axis = result->axis;
    struct ncref_input_array *last =
        result->segment_count > 0 ? &result->segments[result->segment_count - 1] : NULL;
    if (!last || !last->from || last->skipped > 0 || skipped > 0 ||
        last->chunk[axis] != piece.array->chunk[axis] ||
        last->shape[axis] % last->chunk[axis] != 0 || !can_take(in, last, piece.array)) {
        NCREF_TRY(add_segment(in, piece.array));
        last = &result->segments[result->segment_count - 1];
        last->shape[axis] = 0;
        last->skipped = skipped;
    }
    piece.start = last->shape[axis];
    last->shape[axis] += piece.count;
    return add_piece(in, piece);
}

/* A piece that starts inside a chunk gives that chunk a segment of its own, which skips the start.
 */
static int add_segments_of(struct arranger *in, struct ncref_array_piece piece)
{
    if (!piece.array)
        return add_gap(in, piece.count);
    uint64_t chunk = piece.array->chunk[in->result->axis];
    uint64_t skipped = piece.first % chunk;
    if (skipped > 0) {
        uint64_t taken = ncref_min(piece.count, chunk - skipped);
        struct ncref_array_piece head = {piece.array, piece.first - skipped,
                                         .count = skipped + taken};
        NCREF_TRY(add_aligned(in, head, skipped));
        piece.first += taken;
        piece.count -= taken;
    }
    return piece.count > 0 ? add_aligned(in, piece, 0) : NC_NOERR;
}

static int arrange_along(struct arranger *in)
{
    for (size_t i = 0; i < in->spec->count; i++)
        NCREF_TRY(find_in_range(in, in->spec->ranges[i]));
    if (in->misfit || !first_array(in))
        return NC_NOERR;
    struct ncref_input_array made;
    if (!in->spec->unpacks && form_one_array(in, &made))
        return add_all_found(in, &made);
    in->result->is_segmented = true;
    for (size_t i = 0; i < in->found_count; i++)
        NCREF_TRY(add_segments_of(in, in->found[i]));
    return NC_NOERR;
}

/* The result's axis along which an input has its segments. */
static int segment_axis_of(const struct ncref_input_var *from)
{
    int axis = from->var->segment_axis;
    return axis + (from->adds_axis && axis >= from->axis);
}

/* Whether an input's segments start where the model's do. */
static bool is_cut_like(const struct ncref_input_var *from, const struct ncref_input_var *model)
{
    const struct ncref_var *var = from->var;
    if (var->segment_count != model->var->segment_count ||
        segment_axis_of(from) != segment_axis_of(model))
        return false;
    for (size_t i = 0; i < var->segment_count; i++)
        if (var->segments[i].start != model->var->segments[i].start)
            return false;
    return true;
}

/* Members of an ensemble that have the same segments in time keep those, each with all members. */
static int arrange_across(struct arranger *in, const struct ncref_input_var *model)
{
    const struct ncref_step_range *ranges = in->spec->ranges;
    const struct ncref_step_range *end = ranges + in->spec->count;
    in->result->is_segmented = true;
    in->result->segment_axis = segment_axis_of(model);
    for (const struct ncref_step_range *range = ranges; range < end; range++)
        if (range->from && (!is_cut_like(range->from, model) ||
                            (range->from->adds_axis && range->first + range->count > 1)))
            in->misfit = range->from;
    for (size_t s = 0; s < model->var->segment_count && !in->misfit; s++) {
        in->found_count = 0;
        for (const struct ncref_step_range *range = ranges; range < end; range++)
            NCREF_TRY(add_found(in, *range, range->from ? &range->from->var->segments[s] : NULL));
        struct ncref_input_array made;
        if (!first_array(in))
            NCREF_TRY(add_gap(in, model->var->segments[s].shape[model->var->segment_axis]));
        else if (!in->misfit && form_one_array(in, &made))
            NCREF_TRY(add_all_found(in, &made));
        else if (!in->misfit)
            in->misfit = end[-1].from ? end[-1].from : end[-2].from;
    }
    return NC_NOERR;
}

static int arrange(struct arranger *in)
{
    struct ncref_arrangement *result = in->result;
    result->unpacks = in->spec->unpacks;
    for (size_t i = 0; i < in->spec->count; i++) {
        const struct ncref_input_var *from = in->spec->ranges[i].from;
        if (!from)
            continue;
        const struct ncref_var *var = from->var;
        const struct ncref_translation *how = var->segments[0].translation;
        result->rank = var->rank > 0 ? var->rank + from->adds_axis : 1;
        result->axis = result->segment_axis = from->axis >= 0 ? from->axis : var->segment_axis;
        bool has_segments = var->segment_count > 1 || (how && how->skipped > 0);
        if (has_segments && segment_axis_of(from) != result->axis)
            return arrange_across(in, from);
    }
    return arrange_along(in);
}

int ncref_arrangement_new(const struct ncref_arrangement_spec *spec,
                          struct ncref_arrangement **result, const struct ncref_input_var **misfit,
                          struct ncref_error *err)
{
    struct arranger in = {.spec = spec, .result = calloc(1, sizeof *in.result), .err = err};
    int status = in.result ? arrange(&in) : NCREF_FAIL_MEMORY(err);
    free(in.found);
    if (in.misfit)
        *misfit = in.misfit;
    *result = status == NC_NOERR && !in.misfit && in.result->piece_count > 0 ? in.result : NULL;
    if (!*result)
        ncref_arrangement_free(in.result);
    return status;
}
