#include "verify/compare.h"

#include "base/grid.h"
#include "model/elements.h"
#include "model/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SLAB_ELEMENTS (4 * NCREF_MIB)
#define NO_AXIS (-1)

struct comparison {
    struct ncref_comparer *comparer;
    const struct ncref_shown_chunk *chunk;
    const struct ncref_original *original; /* null once it is clear that there is none to compare */
    struct ncref_var_box ours;
    struct ncref_var_box theirs;
    int their_axes[NCREF_MAX_RANK]; /* for each of ours */
    struct ncref_packing their_packing;
};

static bool is_unpacked(const struct ncref_segment *segment)
{
    return segment->translation != NULL && segment->translation->is_packed;
}

static void find_our_box(const struct ncref_shown_chunk *chunk, struct ncref_var_box *box)
{
    const struct ncref_segment *segment = chunk->segment;
    uint64_t number = chunk->number;
    box->var = chunk->var;
    for (int axis = box->var->rank - 1; axis >= 0; axis--) {
        uint64_t grid = ncref_ceil_div(segment->shape[axis], segment->chunk[axis]);
        uint64_t start = number % grid * segment->chunk[axis];
        number /= grid;
        box->start[axis] = start + (axis == box->var->segment_axis ? segment->start : 0);
        box->chunk[axis] = segment->node->array->rank > axis ? segment->node->array->chunk[axis]
                                                             : segment->chunk[axis];
        box->count[axis] = ncref_min(segment->chunk[axis], segment->shape[axis] - start);
    }
}

/* A join adds axes of length 1 to a chunk. All others must be the source's, in its order. */
static int match_axes(struct comparison *comparison, struct ncref_error *err)
{
    const struct ncref_var_box *ours = &comparison->ours;
    struct ncref_var_box *theirs = &comparison->theirs;
    const struct ncref_translation *translation = comparison->chunk->segment->translation;
    int next = 0;
    for (int axis = 0; axis <= ours->var->rank; axis++) {
        while (next < theirs->var->rank && theirs->chunk[next] == 1)
            next++;
        if (axis == ours->var->rank && next == theirs->var->rank)
            return NC_NOERR;
        if (axis < ours->var->rank && ours->chunk[axis] == 1) {
            comparison->their_axes[axis] = NO_AXIS;
            continue;
        }
        if (axis == ours->var->rank || next == theirs->var->rank ||
            ours->chunk[axis] != theirs->chunk[next])
            break;
        uint64_t skipped =
            translation != NULL && axis == ours->var->segment_axis ? translation->skipped : 0;
        if (skipped + ours->count[axis] > theirs->count[next])
            return NCREF_FAIL(err, NCREF_EBROKEN,
                              "it shows %" PRIu64 " steps of %s where the file holds %" PRIu64,
                              ours->count[axis], ours->var->dims[axis]->name, theirs->count[next]);
        theirs->start[next] += skipped;
        comparison->their_axes[axis] = next++;
    }
    return NCREF_FAIL(err, NCREF_EBROKEN, "its shape is not that of the file's chunk of %s",
                      theirs->var->name);
}

static bool masks(const struct ncref_packing *packing, double number)
{
    bool is_masked = isnan(number);
    for (size_t i = 0; i < packing->missing_count; i++)
        is_masked |= (float)packing->missing[i] == (float)number;
    return is_masked;
}

/* Equal numbers are still wrong under another file's attributes. Those that JSON has made doubles
 * of are compared as floats. */
static int compare_meaning(struct comparison *comparison, struct ncref_error *err)
{
    const struct ncref_var *ours = comparison->ours.var;
    const struct ncref_var *theirs = comparison->theirs.var;
    const char *our_units = ncref_attrs_text(&ours->attrs, "units");
    const char *their_units = ncref_attrs_text(&theirs->attrs, "units");
    if (our_units != NULL && their_units != NULL && strstr(their_units, " since ") != NULL &&
        strcmp(our_units, their_units) != 0)
        return NCREF_FAIL(err, NCREF_EBROKEN, "its units are \"%s\", but \"%s\" in the file",
                          our_units, their_units);
    struct ncref_packing packing;
    const struct ncref_packing *wanted = &comparison->their_packing;
    if (is_unpacked(comparison->chunk->segment))
        return ncref_packing_read(&theirs->attrs, theirs->type, &comparison->their_packing, err);
    if (!ncref_type_is_number(ours->type) || !ncref_type_is_number(theirs->type) ||
        ncref_packing_read(&theirs->attrs, theirs->type, &comparison->their_packing, err) !=
            NC_NOERR ||
        ncref_packing_read(&ours->attrs, ours->type, &packing, err) != NC_NOERR)
        return NC_NOERR;
    if ((float)packing.scale != (float)wanted->scale ||
        (float)packing.offset != (float)wanted->offset)
        return NCREF_FAIL(
            err, NCREF_EBROKEN,
            "its scale_factor and add_offset are %g and %g, but %g and %g in the file",
            packing.scale, packing.offset, wanted->scale, wanted->offset);
    bool has_marks = ncref_attrs_find(&theirs->attrs, "_FillValue") != NULL;
    if (has_marks && wanted->missing_count > 0 && !masks(&packing, wanted->missing[0]))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the file's _FillValue, %g, is not missing in the set",
                          wanted->missing[0]);
    return NC_NOERR;
}

static int find_their_box(struct comparison *comparison, struct ncref_error *err)
{
    const struct ncref_shown_chunk *chunk = comparison->chunk;
    const struct ncref_array *array = chunk->segment->node->array;
    if (chunk->var->type == NC_STRING || array->is_transposed || chunk->range.length == 0 ||
        array->dtype.kind == NCREF_KIND_STRUCT)
        comparison->original = NULL;
    if (comparison->original == NULL)
        return NC_NOERR;
    if (!ncref_original_find(comparison->original, chunk->range, &comparison->theirs))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the file has no chunk of %" PRIu64 " bytes at offset %" PRIu64,
                          chunk->range.length, chunk->range.offset);
    /* The members of a compound share their chunks, and netCDF-C shows none of them. */
    const struct ncref_pipeline *pipeline =
        comparison->theirs.var->segments[0].node->array->pipeline;
    if (comparison->theirs.var->type == NC_STRING ||
        (ncref_pipeline_length(pipeline) > 0 &&
         strcmp(ncref_pipeline_name(pipeline, 0), "record_member") == 0)) {
        comparison->original = NULL;
        return NC_NOERR;
    }
    NCREF_TRY(match_axes(comparison, err));
    return compare_meaning(comparison, err);
}

static int report_difference(const uint8_t *ours, const uint8_t *theirs, nc_type type,
                             struct ncref_error *err)
{
    size_t size = ncref_type_size(type);
    while (memcmp(ours, theirs, size) == 0) {
        ours += size;
        theirs += size;
    }
    double numbers[2];
    ncref_converter *convert = ncref_converter_for(NC_DOUBLE, type == NC_CHAR ? NC_UBYTE : type);
    (void)convert(&numbers[0], 1, ours, 1, 1);
    (void)convert(&numbers[1], 1, theirs, 1, 1);
    return NCREF_FAIL(err, NCREF_EBROKEN, "a value reads as %.9g, but netCDF-C reads %.9g",
                      numbers[0], numbers[1]);
}

/* `ours` holds the slab as `type`. */
static int compare_slab(struct comparison *comparison, const struct ncref_slab *slab,
                        size_t elements, nc_type type, struct ncref_error *err)
{
    struct ncref_comparer *comparer = comparison->comparer;
    const struct ncref_var *var = comparison->theirs.var;
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
    for (int axis = 0; axis < var->rank; axis++) {
        start[axis] = comparison->theirs.start[axis];
        count[axis] = 1;
    }
    for (int axis = 0; axis < comparison->ours.var->rank; axis++) {
        int theirs = comparison->their_axes[axis];
        if (theirs != NO_AXIS) {
            start[theirs] += slab->start[axis] - comparison->ours.start[axis];
            count[theirs] = slab->count[axis];
        }
    }
    const struct ncref_segment *segment = comparison->chunk->segment;
    struct ncref_block *theirs = &comparer->theirs;
    NCREF_TRY(ncref_block_resize(theirs, elements * sizeof(double), err));
    if (!ncref_original_read(comparison->original, var, start, count,
                             is_unpacked(segment) ? var->type : type, theirs->data)) {
        comparison->original = NULL;
        return NC_NOERR;
    }
    if (is_unpacked(segment)) {
        NCREF_TRY(ncref_block_resize(&comparer->unpacked, comparer->ours.size, err));
        ncref_unpack(&comparison->their_packing, theirs->data, elements, type,
                     segment->translation->fill, comparer->unpacked.data);
        theirs = &comparer->unpacked;
    }
    if (memcmp(comparer->ours.data, theirs->data, comparer->ours.size) == 0)
        return NC_NOERR;
    return report_difference(comparer->ours.data, theirs->data, type, err);
}

static int read_slab(struct comparison *comparison, const struct ncref_slab *slab,
                     struct ncref_error *err)
{
    struct ncref_comparer *comparer = comparison->comparer;
    const struct ncref_var *var = comparison->ours.var;
    bool converts = comparison->original != NULL && var->type != comparison->theirs.var->type &&
                    !is_unpacked(comparison->chunk->segment) && var->type != NC_CHAR;
    nc_type type = converts ? NC_DOUBLE : var->type;
    size_t elements = ncref_volume(var->rank, slab->count, 1);
    NCREF_TRY(ncref_block_resize(&comparer->ours, elements * ncref_type_size(type), err));
    NCREF_TRY(ncref_read(comparer->reader, var, slab, type, comparer->ours.data, err));
    for (size_t i = 0; type == NC_STRING && i < elements; i++)
        free(((char **)(void *)comparer->ours.data)[i]);
    return comparison->original != NULL ? compare_slab(comparison, slab, elements, type, err)
                                        : NC_NOERR;
}

/* A contiguous variable is one chunk of any size, so it is read in slabs. */
static int read_in_slabs(struct comparison *comparison, struct ncref_error *err)
{
    const struct ncref_var_box *box = &comparison->ours;
    int rank = box->var->rank;
    uint64_t step[NCREF_MAX_RANK];
    uint64_t steps[NCREF_MAX_RANK] = {0};
    uint64_t index[NCREF_MAX_RANK] = {0};
    uint64_t room = SLAB_ELEMENTS;
    for (int axis = rank - 1; axis >= 0; axis--) {
        step[axis] = ncref_max(ncref_min(box->count[axis], room), 1);
        steps[axis] = ncref_ceil_div(box->count[axis], step[axis]);
        room /= step[axis];
    }
    do {
        size_t start[NCREF_MAX_RANK];
        size_t count[NCREF_MAX_RANK];
        for (int axis = 0; axis < rank; axis++) {
            start[axis] = box->start[axis] + index[axis] * step[axis];
            count[axis] = ncref_min(step[axis], box->count[axis] - index[axis] * step[axis]);
        }
        NCREF_TRY(read_slab(comparison, &(struct ncref_slab){.start = start, .count = count}, err));
    } while (ncref_index_next(index, steps, rank));
    return NC_NOERR;
}

int ncref_compare_chunk(struct ncref_comparer *comparer, const struct ncref_shown_chunk *chunk,
                        const struct ncref_original *original, bool *was_compared,
                        struct ncref_error *err)
{
    struct comparison comparison = {.comparer = comparer, .chunk = chunk, .original = original};
    find_our_box(chunk, &comparison.ours);
    NCREF_TRY(find_their_box(&comparison, err));
    NCREF_TRY(read_in_slabs(&comparison, err));
    *was_compared = comparison.original != NULL;
    return NC_NOERR;
}

void ncref_comparer_reset(struct ncref_comparer *comparer)
{
    ncref_block_reset(&comparer->ours);
    ncref_block_reset(&comparer->theirs);
    ncref_block_reset(&comparer->unpacked);
}
