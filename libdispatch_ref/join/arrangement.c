#include "join/arrangement.h"

#include "model/types.h"

#include <stdlib.h>
#include <string.h>

/* Bare chunks are cut smaller to keep one array, unless that makes very many very small ones. */
#define LEAST_CUT_BYTES (4 * NCREF_KIB)
#define MOST_SMALL_CUTS 100000

struct arranger {
    const struct ncref_joined_var *joined;
    struct ncref_arrangement *result;
    struct ncref_part_piece *found; /* in order; `start` counts from the variable's start */
    size_t found_count, found_capacity;
    const struct ncref_holding *misfit; /* one whose chunks no arrangement can take */
    struct ncref_error *err;
};

static void free_form(void *form)
{
    if (form)
        ncref_stored_form_reset(form);
    free(form);
}

void ncref_arrangement_free(struct ncref_arrangement *arrangement)
{
    if (!arrangement)
        return;
    ncref_map_reset(&arrangement->forms, free_form);
    free(arrangement->pieces);
    free(arrangement->parts);
    free(arrangement);
}

static int add_found(struct arranger *in, const struct ncref_holding *holding,
                     const struct ncref_segment *segment, struct ncref_part_piece piece)
{
    if (segment && segment->node) {
        uintptr_t address = (uintptr_t)segment;
        struct ncref_map_entry *entry =
            ncref_map_add(&in->result->forms, (const char *)&address, sizeof address);
        bool is_new = entry && !entry->value;
        if (is_new)
            entry->value = calloc(1, sizeof *piece.form);
        if (!entry || !entry->value)
            return NCREF_FAIL_MEMORY(in->err);
        if (is_new)
            NCREF_TRY(ncref_stored_form_init(entry->value, holding, segment, in->err));
        piece.form = entry->value;
        piece.first += in->result->axis == in->result->part_axis ? piece.form->skipped : 0;
        in->misfit = piece.form->can_be_referenced ? in->misfit : holding;
        in->result->has_targets |= piece.form->has_targets;
    }
    struct ncref_part_piece *last = in->found_count > 0 ? &in->found[in->found_count - 1] : NULL;
    if (last && !last->form && !piece.form) {
        last->count += piece.count;
        return NC_NOERR;
    }
    if (!NCREF_RESERVE(in->found, in->found_capacity, in->found_count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    in->found[in->found_count++] = piece;
    return NC_NOERR;
}

/* The result's axis along which a holding has its segments. */
static int segment_axis_of(const struct ncref_holding *holding)
{
    int axis = holding->var->segment_axis;
    return axis + (holding->adds_axis && axis >= holding->axis);
}

static bool has_segments(const struct ncref_var *var)
{
    const struct ncref_translation *how = var->segments[0].translation;
    return var->segment_count > 1 || (how && how->skipped > 0);
}

/* Cuts a run where its holding's segments meet. */
static int find_in_run(struct arranger *in, struct ncref_run run)
{
    const struct ncref_var *var = run.holding ? run.holding->var : NULL;
    if (!var || var->segment_count == 1)
        return add_found(
            in, run.holding, var ? var->segments : NULL,
            (struct ncref_part_piece){.first = run.first, .count = run.count, .start = run.start});
    for (size_t i = ncref_var_segment_at(var, run.first); run.count > 0; i++) {
        const struct ncref_segment *segment = &var->segments[i];
        uint64_t first = run.first - segment->start;
        uint64_t count = ncref_min(run.count, segment->shape[var->segment_axis] - first);
        NCREF_TRY(add_found(
            in, run.holding, segment,
            (struct ncref_part_piece){.first = first, .count = count, .start = run.start}));
        run = (struct ncref_run){run.holding, run.first + count, run.start + count,
                                 run.count - count};
    }
    return NC_NOERR;
}

/* Whether two forms are alike in all but their chunks' length along the pieces' axis. */
static bool are_alike(const struct arranger *in, const struct ncref_stored_form *a,
                      const struct ncref_stored_form *b)
{
    for (int axis = 0; axis < in->result->rank; axis++)
        if (axis != in->result->axis &&
            (a->chunk[axis] != b->chunk[axis] || a->shape[axis] != b->shape[axis]))
            return false;
    return strcmp(a->encoding.data, b->encoding.data) == 0 &&
           ncref_packing_equals(&a->packing, &b->packing);
}

/* Lets a part's absent chunks read as `absent`, unless some must read as something else. */
static bool agree_on_absent(struct ncref_part *part, const union ncref_value *absent)
{
    if (part->has_absent)
        return ncref_value_equals(part->form->type, &part->absent, absent);
    part->has_absent = true;
    part->absent = *absent;
    return true;
}

static struct ncref_part part_like(const struct ncref_stored_form *form)
{
    struct ncref_part part = {.form = form};
    memcpy(part.shape, form->shape, sizeof part.shape);
    memcpy(part.chunk, form->chunk, sizeof part.chunk);
    return part;
}

static bool is_worth_cutting(const struct arranger *in, const struct ncref_part *part)
{
    long double bytes = (long double)part->form->segment->node->array->dtype.size;
    long double count = 1;
    for (int axis = 0; axis < in->result->rank; axis++) {
        bytes *= (long double)part->chunk[axis];
        count *= (long double)ncref_ceil_div(part->shape[axis], part->chunk[axis]);
    }
    return !in->joined->is_light && (bytes >= LEAST_CUT_BYTES || count <= MOST_SMALL_CUTS);
}

/* Null if all that was found is a gap. */
static const struct ncref_stored_form *first_form(const struct arranger *in)
{
    for (size_t i = 0; i < in->found_count; i++)
        if (in->found[i].form)
            return in->found[i].form;
    return NULL;
}

/* Whether all pieces found lie on the grid of one array, which is then `part`. */
static bool form_one_part(const struct arranger *in, struct ncref_part *part)
{
    int axis = in->result->axis;
    const struct ncref_stored_form *model = first_form(in);
    if (!model)
        return false;
    const struct ncref_part_piece *last = &in->found[in->found_count - 1];
    *part = part_like(model);
    part->shape[axis] = last->start + last->count;
    bool is_cut = false;
    for (const struct ncref_part_piece *piece = in->found; piece <= last; piece++) {
        const struct ncref_stored_form *form = piece->form;
        uint64_t step = ncref_gcd(ncref_gcd(part->chunk[axis], piece->start),
                                  form ? ncref_gcd(form->chunk[axis], piece->first) : 0);
        is_cut |= step != model->chunk[axis] || (form && step != form->chunk[axis]);
        part->chunk[axis] = step;
        if (form ? !are_alike(in, model, form) ||
                       (form->has_absent && !agree_on_absent(part, &form->absent))
                 : in->joined->conversion != NCREF_AS_STORED ||
                       !agree_on_absent(part, &in->joined->fill))
            return false;
    }
    return !is_cut || (ncref_stored_form_splits(model, axis) && is_worth_cutting(in, part));
}

static int add_part(struct arranger *in, const struct ncref_part *part)
{
    struct ncref_arrangement *result = in->result;
    if (!NCREF_RESERVE(result->parts, result->part_capacity, result->part_count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    result->parts[result->part_count++] = *part;
    return NC_NOERR;
}

static int add_gap(struct arranger *in, uint64_t length)
{
    struct ncref_part gap = {0};
    gap.shape[in->result->part_axis] = length;
    return add_part(in, &gap);
}

/* Gives a piece to the last part. */
static int add_piece(struct arranger *in, struct ncref_part_piece piece)
{
    struct ncref_arrangement *result = in->result;
    if (!NCREF_RESERVE(result->pieces, result->piece_capacity, result->piece_count + 1))
        return NCREF_FAIL_MEMORY(in->err);
    piece.part = result->part_count - 1;
    result->pieces[result->piece_count++] = piece;
    return NC_NOERR;
}

static int add_whole(struct arranger *in, const struct ncref_part *part)
{
    NCREF_TRY(add_part(in, part));
    for (size_t i = 0; i < in->found_count; i++)
        if (in->found[i].form)
            NCREF_TRY(add_piece(in, in->found[i]));
    return NC_NOERR;
}

/* Adds a piece that starts on a chunk's edge: to the last part if it goes on with that one. */
static int add_aligned(struct arranger *in, struct ncref_part_piece piece, uint64_t skipped)
{
    struct ncref_arrangement *result = in->result;
    int axis = result->axis;
    const struct ncref_stored_form *form = piece.form;
    struct ncref_part *last =
        result->part_count > 0 ? &result->parts[result->part_count - 1] : NULL;
    if (!last || !last->form || last->skipped > 0 || skipped > 0 ||
        last->chunk[axis] != form->chunk[axis] || last->shape[axis] % last->chunk[axis] != 0 ||
        !are_alike(in, last->form, form) ||
        (form->has_absent && !agree_on_absent(last, &form->absent))) {
        struct ncref_part part = part_like(form);
        part.shape[axis] = 0;
        part.skipped = skipped;
        part.has_absent = form->has_absent;
        part.absent = form->absent;
        NCREF_TRY(add_part(in, &part));
        last = &result->parts[result->part_count - 1];
    }
    piece.start = last->shape[axis];
    last->shape[axis] += piece.count;
    return add_piece(in, piece);
}

/* A piece that starts inside a chunk gives that chunk a part of its own, which skips the start. */
static int add_segments_of(struct arranger *in, struct ncref_part_piece piece)
{
    if (!piece.form)
        return add_gap(in, piece.count);
    uint64_t chunk = piece.form->chunk[in->result->axis];
    uint64_t skipped = piece.first % chunk;
    if (skipped > 0) {
        uint64_t taken = ncref_min(piece.count, chunk - skipped);
        struct ncref_part_piece head = {
            .form = piece.form, .first = piece.first - skipped, .count = skipped + taken};
        NCREF_TRY(add_aligned(in, head, skipped));
        piece.first += taken;
        piece.count -= taken;
    }
    return piece.count > 0 ? add_aligned(in, piece, 0) : NC_NOERR;
}

static int arrange_along(struct arranger *in)
{
    const struct ncref_joined_var *joined = in->joined;
    for (size_t i = 0; i < joined->run_count; i++) {
        struct ncref_run run = joined->runs[i];
        if (joined->axis < 0 && joined->rank > 0)
            run.count = joined->dims[in->result->axis]->length;
        NCREF_TRY(find_in_run(in, run));
    }
    struct ncref_part part;
    if (in->misfit)
        return NC_NOERR;
    if (joined->conversion == NCREF_AS_STORED && form_one_part(in, &part))
        return add_whole(in, &part);
    in->result->is_segmented = true;
    for (size_t i = 0; i < in->found_count; i++)
        NCREF_TRY(add_segments_of(in, in->found[i]));
    return NC_NOERR;
}

/* Whether a holding's segments start where the model's do. */
static bool is_cut_like(const struct ncref_holding *holding, const struct ncref_holding *model)
{
    const struct ncref_var *var = holding->var;
    if (var->segment_count != model->var->segment_count ||
        segment_axis_of(holding) != segment_axis_of(model))
        return false;
    for (size_t i = 0; i < var->segment_count; i++)
        if (var->segments[i].start != model->var->segments[i].start)
            return false;
    return true;
}

/* Members of an ensemble that have the same segments in time keep those, each with all members. */
static int arrange_across(struct arranger *in, const struct ncref_holding *model)
{
    const struct ncref_joined_var *joined = in->joined;
    in->result->is_segmented = true;
    for (size_t i = 0; i < joined->holding_count; i++)
        in->misfit = is_cut_like(joined->holdings[i], model) ? in->misfit : joined->holdings[i];
    for (size_t s = 0; s < model->var->segment_count && !in->misfit; s++) {
        in->found_count = 0;
        for (const struct ncref_run *run = joined->runs; run < joined->runs + joined->run_count;
             run++)
            NCREF_TRY(
                add_found(in, run->holding, run->holding ? &run->holding->var->segments[s] : NULL,
                          (struct ncref_part_piece){
                              .first = run->first, .count = run->count, .start = run->start}));
        struct ncref_part part;
        if (!first_form(in)) {
            NCREF_TRY(add_gap(in, model->var->segments[s].shape[model->var->segment_axis]));
        } else if (!in->misfit && form_one_part(in, &part)) {
            part.skipped = part.form->skipped;
            NCREF_TRY(add_whole(in, &part));
        } else if (!in->misfit) {
            in->misfit = joined->holdings[joined->holding_count - 1];
        }
    }
    return NC_NOERR;
}

static int arrange(struct arranger *in)
{
    const struct ncref_joined_var *joined = in->joined;
    struct ncref_arrangement *result = in->result;
    result->rank = joined->rank > 0 ? joined->rank : 1;
    result->axis = joined->axis >= 0 ? joined->axis : joined->holdings[0]->var->segment_axis;
    result->part_axis = result->axis;
    for (size_t i = 0; joined->axis >= 0 && i < joined->holding_count; i++) {
        const struct ncref_holding *holding = joined->holdings[i];
        if (has_segments(holding->var) && segment_axis_of(holding) != joined->axis) {
            result->part_axis = segment_axis_of(holding);
            return arrange_across(in, holding);
        }
    }
    return arrange_along(in);
}

int ncref_arrangement_new(const struct ncref_joined_var *joined, struct ncref_arrangement **result,
                          const struct ncref_holding **misfit, struct ncref_error *err)
{
    struct arranger in = {.joined = joined, .result = calloc(1, sizeof *in.result), .err = err};
    int status = in.result ? arrange(&in) : NCREF_FAIL_MEMORY(err);
    free(in.found);
    if (status == NC_NOERR && in.result->piece_count == 0 && !in.misfit) /* nothing but gaps */
        in.misfit = joined->holdings[0];
    *misfit = in.misfit;
    *result = status == NC_NOERR && !in.misfit ? in.result : NULL;
    if (!*result)
        ncref_arrangement_free(in.result);
    return status;
}
