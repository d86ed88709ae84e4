#include "verify/pairing.h"

#include "join/attrs/edits.h"
#include "model/elements.h"
#include "model/types.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A set that was joined from other sets may have been rounded under their origins too. */
#define TIME_TOLERANCE 1e-6

static const char *units_of(const struct ncref_var *var)
{
    return ncref_attrs_text(&var->attrs, "units");
}

static bool have_same_units(const struct ncref_var *a, const struct ncref_var *b)
{
    return strcmp(units_of(a) ? units_of(a) : "", units_of(b) ? units_of(b) : "") == 0;
}

/* False if it has no numbers, or its attributes make no sense. */
static bool read_packing(const struct ncref_var *var, struct ncref_packing *packing)
{
    struct ncref_error unused;
    return ncref_type_is_number(var->type) &&
           ncref_packing_read(&var->attrs, var->type, packing, &unused) == NC_NOERR;
}

/* A join adds axes of length 1 to a chunk. All others must be the source's, in its order. */
static int match_axes(struct ncref_pairing *pairing, const struct ncref_var_box *theirs,
                      struct ncref_error *err)
{
    const struct ncref_var_box *ours = &pairing->ours;
    const struct ncref_translation *translation = pairing->chunk.segment->translation;
    int next = 0;
    for (int axis = 0; axis <= ours->var->rank; axis++) {
        while (next < theirs->var->rank && theirs->chunk[next] == 1)
            next++;
        if (axis == ours->var->rank && next == theirs->var->rank)
            return NC_NOERR;
        if (axis < ours->var->rank && ours->chunk[axis] == 1) {
            pairing->their_axes[axis] = NCREF_NO_AXIS;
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
        pairing->read.start[next] += skipped;
        pairing->their_axes[axis] = next++;
    }
    return NCREF_FAIL(err, NCREF_EBROKEN, "its shape is not that of the file's chunk of %s",
                      theirs->var->name);
}

static bool agree_as_floats(double a, double b)
{
    return (float)a == (float)b || (isnan(a) && isnan(b));
}

static bool masks(const struct ncref_packing *packing, double number)
{
    bool is_masked = isnan(number);
    for (size_t i = 0; i < packing->missing_count; i++)
        is_masked |= agree_as_floats(packing->missing[i], number);
    return is_masked;
}

static int fail_units(const char *ours, const char *theirs, struct ncref_error *err)
{
    return NCREF_FAIL(err, NCREF_EBROKEN, "its units are \"%s\", but \"%s\" in the file", ours,
                      theirs);
}

/* Equal numbers are still wrong under another file's attributes, unless --attr set them. Those
 * that JSON has made doubles of are compared as floats. */
static int compare_meaning(struct ncref_pairing *pairing, struct ncref_error *err)
{
    const struct ncref_var *ours = pairing->ours.var;
    const struct ncref_var *theirs = pairing->theirs;
    if (units_of(ours) && ncref_units_are_time(units_of(theirs)) &&
        !have_same_units(ours, theirs) && !ncref_has_edited_units(ours))
        return fail_units(units_of(ours), units_of(theirs), err);
    const struct ncref_translation *translation = pairing->chunk.segment->translation;
    if (translation != NULL && translation->is_packed)
        pairing->conversion = (struct ncref_number_conversion){
            .unpacks = true, .packing = translation->packing, .fill = translation->fill};
    if (ncref_has_edited_packing(ours))
        return NC_NOERR;
    struct ncref_packing packing;
    struct ncref_packing *wanted = &pairing->conversion.packing;
    if (pairing->conversion.unpacks)
        return ncref_packing_read(&theirs->attrs, theirs->type, wanted, err);
    if (!read_packing(theirs, wanted) || !read_packing(ours, &packing))
        return NC_NOERR;
    if (!agree_as_floats(packing.scale, wanted->scale) ||
        !agree_as_floats(packing.offset, wanted->offset))
        return NCREF_FAIL(
            err, NCREF_EBROKEN,
            "its scale_factor and add_offset are %g and %g, but %g and %g in the file",
            packing.scale, packing.offset, wanted->scale, wanted->offset);
    bool has_fill = ncref_attrs_find(&theirs->attrs, "_FillValue") != NULL;
    if (has_fill && wanted->missing_count > 0 && !masks(&packing, wanted->missing[0]))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the file's _FillValue, %g, is not missing in the set",
                          wanted->missing[0]);
    return NC_NOERR;
}

/* Only a join moves chunks. So in a source of one file, a variable that the file has in the same
 * shape must have each chunk in the same place. */
static int check_place(const struct ncref_var_box *ours, const struct ncref_var_box *theirs,
                       const struct ncref_target_file *file, struct ncref_error *err)
{
    const struct ncref_var *same = file->is_only ? ncref_var_in(file->dataset, ours->var) : NULL;
    size_t size = (size_t)ours->var->rank * sizeof *ours->start;
    if (!same || same->rank != ours->var->rank ||
        memcmp(same->shape, ours->var->shape, size) != 0 ||
        (same == theirs->var && memcmp(ours->start, theirs->start, size) == 0))
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_EBROKEN, "the file has those bytes as another chunk, of %s",
                      theirs->var->name);
}

static int pair_reference(struct ncref_pairing *pairing, const struct ncref_target_file *file,
                          struct ncref_error *err)
{
    const struct ncref_layout *array = pairing->chunk.segment->layout;
    struct ncref_range range = pairing->chunk.stored->range;
    if (pairing->ours.var->type == NC_STRING || array->is_transposed || range.length == 0 ||
        array->dtype.kind == NCREF_KIND_STRUCT)
        return NC_NOERR;
    struct ncref_var_box theirs;
    if (!ncref_target_file_find(file, range, &theirs))
        return NCREF_FAIL(err, NCREF_EBROKEN,
                          "the file has no chunk of %" PRIu64 " bytes at offset %" PRIu64,
                          range.length, range.offset);
    /* The members of a compound share their chunks, and netCDF-C shows none of them. */
    const struct ncref_pipeline *pipeline = theirs.var->segments[0].layout->pipeline;
    if (theirs.var->type == NC_STRING ||
        (ncref_pipeline_length(pipeline) > 0 &&
         strcmp(ncref_pipeline_name(pipeline, 0), "record_member") == 0))
        return NC_NOERR;
    NCREF_TRY(check_place(&pairing->ours, &theirs, file, err));
    pairing->theirs = theirs.var;
    pairing->read.rank = theirs.var->rank;
    memcpy(pairing->read.start, theirs.start, (size_t)theirs.var->rank * sizeof *theirs.start);
    NCREF_TRY(match_axes(pairing, &theirs, err));
    return compare_meaning(pairing, err);
}

static bool has_other_time_units(const struct ncref_dataset *file, const struct ncref_dataset *set)
{
    for (size_t i = 0; i < file->var_count; i++) {
        if (!ncref_units_are_time(units_of(file->vars[i])))
            continue;
        const struct ncref_var *ours = ncref_var_in(set, file->vars[i]);
        if (ours == NULL || !have_same_units(ours, file->vars[i]))
            return true;
    }
    return false;
}

/* Whether a join can have left the numbers as they were. */
static bool means_the_same(const struct ncref_var *ours, const struct ncref_var *theirs,
                           bool is_joined)
{
    if (ours->type != theirs->type || !have_same_units(ours, theirs))
        return false;
    if (!is_joined || !ncref_type_is_number(ours->type))
        return true;
    /* Bounds may take their units from a time coordinate. */
    if (!units_of(theirs) && has_other_time_units(theirs->group->dataset, ours->group->dataset))
        return false;
    union ncref_value fills[] = {ncref_var_fill(ours), ncref_var_fill(theirs)};
    struct ncref_packing packings[2];
    return ncref_value_equals(ours->type, &fills[0], &fills[1]) &&
           read_packing(ours, &packings[0]) && read_packing(theirs, &packings[1]) &&
           ncref_packing_equals(&packings[0], &packings[1]);
}

/* Bounds may take their units and calendar from the variable that names them. */
static const struct ncref_var *owner_of_units(const struct ncref_var *var)
{
    const struct ncref_map *vars = &var->group->vars;
    for (size_t i = 0; i < vars->count && !units_of(var); i++) {
        const struct ncref_var *other = vars->entries[i].value;
        const char *bounds = ncref_attrs_text(&other->attrs, "bounds");
        bounds = bounds ? bounds : ncref_attrs_text(&other->attrs, "climatology");
        if (bounds && strcmp(bounds, var->name) == 0)
            return other;
    }
    return var;
}

/* Sets the conversion if the variable holds times, which a join moves to common units. */
static int convert_times(struct ncref_pairing *pairing, const struct ncref_var *theirs,
                         struct ncref_error *err)
{
    const struct ncref_var *ours = pairing->ours.var;
    const struct ncref_var *our_times = owner_of_units(ours);
    const char *our_units = units_of(our_times);
    const char *their_units = units_of(owner_of_units(theirs));
    if (!our_units || !ncref_units_are_time(their_units) || !ncref_type_is_number(ours->type) ||
        !ncref_type_is_number(theirs->type) || ncref_has_edited_units(our_times) ||
        ncref_has_edited_units(ours) || ncref_has_edited_packing(ours))
        return NC_NOERR;
    struct ncref_number_conversion conversion = {
        .unpacks = true, .fill = NAN, .rebases = true, .rebase = NCREF_SAME_UNITS};
    const char *calendar = ncref_attrs_text(&ours->attrs, "calendar");
    calendar = calendar ? calendar : ncref_attrs_text(&our_times->attrs, "calendar");
    if (strcmp(their_units, our_units) != 0 &&
        !ncref_units_relate(their_units, our_units, calendar, &conversion.rebase))
        return fail_units(our_units, their_units, err);
    struct ncref_packing packing;
    if (!read_packing(theirs, &conversion.packing) || !read_packing(ours, &packing) ||
        packing.type != ours->type || packing.scale == 0)
        return NC_NOERR;
    /* The set's numbers are compared as they are stored, so its packing is part of its units. */
    conversion.rebase.shift -= packing.offset * conversion.rebase.divisor;
    conversion.rebase.divisor *= packing.scale;
    bool is_packed = packing.scale != 1 || packing.offset != 0;
    conversion.tolerance = is_packed ? 0.5 : TIME_TOLERANCE;
    pairing->conversion = conversion;
    return NC_NOERR;
}

/* False if there is nothing to compare. `scanned` is the target's variable as its scan saw it. That
 * sees only those that it can reference, so netCDF-C has the last word on the type and shape. */
static bool match_steps(struct ncref_pairing *pairing, const struct ncref_var *scanned)
{
    const struct ncref_var_chunk *part = &pairing->chunk;
    struct ncref_var_box *ours = &pairing->ours;
    const struct ncref_var *var = ours->var;
    bool is_joined = part->axis != NCREF_NO_AXIS;
    if (!scanned && is_joined && var->type != NC_STRING)
        return false;
    /* netCDF-C cannot be trusted with HDF5's strings of fixed length. */
    if (var->type == NC_STRING &&
        (scanned != NULL || part->segment->layout->dtype.kind != NCREF_KIND_VLEN))
        return false;
    bool adds_axis = is_joined && scanned != NULL && scanned->rank + 1 == var->rank;
    if (adds_axis && (part->steps.length != 1 || ncref_var_is_coordinate(var)))
        return false;
    struct ncref_netcdf_read *read = &pairing->read;
    read->checks_shape = true;
    for (int axis = 0; axis < var->rank; axis++) {
        uint64_t first = axis == part->axis ? part->steps.offset : 0;
        uint64_t length = axis == part->axis ? part->steps.length : var->shape[axis];
        int theirs = adds_axis && axis == part->axis ? NCREF_NO_AXIS : read->rank++;
        uint64_t start = ncref_max(ours->start[axis], first);
        pairing->their_axes[axis] = theirs;
        if (theirs != NCREF_NO_AXIS) {
            read->shape[theirs] = length;
            read->start[theirs] = start - first;
        }
        uint64_t end = ncref_min(ours->start[axis] + ours->count[axis], first + length);
        if (end <= start)
            return false;
        ours->start[axis] = start;
        ours->count[axis] = end - start;
    }
    return true;
}

static int pair_inlined(struct ncref_pairing *pairing, const struct ncref_target_file *file,
                        struct ncref_error *err)
{
    const struct ncref_var *ours = pairing->ours.var;
    const struct ncref_var *scanned = ncref_var_in(file->dataset, ours);
    bool is_converted =
        scanned && !means_the_same(ours, scanned, pairing->chunk.axis != NCREF_NO_AXIS);
    if (is_converted)
        NCREF_TRY(convert_times(pairing, scanned, err));
    if ((!is_converted || pairing->conversion.rebases) && match_steps(pairing, scanned))
        pairing->theirs = scanned ? scanned : ours;
    return NC_NOERR;
}

int ncref_pair_chunk(const struct ncref_var_chunk *chunk, const struct ncref_target_file *file,
                     struct ncref_pairing *pairing, struct ncref_error *err)
{
    *pairing = (struct ncref_pairing){.chunk = *chunk, .type = chunk->var->type};
    ncref_var_chunk_box(chunk, &pairing->ours);
    if (file != NULL)
        NCREF_TRY(chunk->is_part ? pair_inlined(pairing, file, err)
                                 : pair_reference(pairing, file, err));
    if (pairing->theirs == NULL)
        return NC_NOERR;
    struct ncref_netcdf_read *read = &pairing->read;
    bool unpacks = pairing->conversion.unpacks;
    read->type = pairing->theirs->type;
    if (pairing->conversion.rebases ||
        (!unpacks && pairing->type != read->type && pairing->type != NC_CHAR))
        pairing->type = NC_DOUBLE;
    read->as_type = unpacks ? read->type : pairing->type;
    return NC_NOERR;
}
