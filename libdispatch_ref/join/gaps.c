/* The value that stands in a variable's gaps. Only a _FillValue is masked by every reader, so a
 * variable with gaps gets one, and none of its real values may be that. */
#include "join/attr_values.h"
#include "join/fetch.h"

#include "base/json_tree.h"
#include "sources/zarr/import/numbers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MOST_CANDIDATES 65536

/* A search of a variable's integers for values that could mark its gaps. The candidates are
 * numbered from the end of the type's range where real values are the least likely. */
struct search {
    const struct ncref_joined_var *joined;
    nc_type type; /* unsigned if `_Unsigned` says so */
    struct ncref_run *runs;
    size_t run_count, run_capacity;
    atomic_bool *is_taken; /* for each candidate */
};

static bool masks(const struct ncref_packing *packing, const union ncref_value *value)
{
    double unpacked;
    ncref_unpack(packing, value, 1, NC_DOUBLE, NC_FILL_DOUBLE, &unpacked);
    return unpacked == NC_FILL_DOUBLE;
}

bool ncref_var_find_marker(const struct ncref_var *var, const struct ncref_packing *packing,
                           union ncref_value *marker)
{
    const struct ncref_attr *own = ncref_attrs_find(&var->attrs, "_FillValue");
    const char *text = ncref_attrs_text(&var->attrs, "_FillValue");
    union ncref_value number = {0};
    if (text && ncref_attr_spells_numbers(own) &&
        ncref_number_convert(ncref_strtod(text, &(char *){0}), var->type, true, &number)) {
        *marker = number;
        return true;
    }
    /* A _FillValue of another type, or a missing_value, is not what an empty place reads as. */
    *marker = ncref_var_fill(var);
    for (size_t i = 0; i < packing->missing_count && !masks(packing, marker); i++)
        if (ncref_number_convert(packing->missing[i], packing->type, true, &number))
            *marker = number;
    /* netCDF's default marks what was never written, but any byte may be a real value. */
    if (masks(packing, marker) || (ncref_type_size(var->type) > 1 && packing->type == var->type))
        return true;
    const long double invalid[] = {(long double)packing->valid_max + 1,
                                   (long double)packing->valid_min - 1};
    for (size_t i = 0; i < NCREF_COUNT_OF(invalid); i++) {
        if (ncref_number_convert(invalid[i], packing->type, false, &number) &&
            masks(packing, &number)) {
            *marker = number;
            return true;
        }
    }
    return false;
}

static uint64_t bits_of(nc_type type, const void *value)
{
    uint64_t bits = 0;
    ncref_converter_for(NC_UINT64, ncref_integer_type(ncref_type_size(type), false))(&bits, 1,
                                                                                     value, 1, 1);
    return bits;
}

/* Turns a value's bits into its number among the candidates, and back. */
static uint64_t flip(nc_type type, uint64_t bits)
{
    return bits ^ (type == NC_BYTE ? 0x80 : UINT64_MAX >> (64 - 8 * ncref_type_size(type)));
}

static size_t candidate_count(nc_type type)
{
    return ncref_type_size(type) == 1 ? 256 : MOST_CANDIDATES;
}

static union ncref_value candidate(nc_type type, size_t number)
{
    union ncref_value value = {0};
    ncref_number_convert(flip(type, number), ncref_integer_type(ncref_type_size(type), false),
                         false, &value);
    return value;
}

static int note_taken(void *context, const struct ncref_holding_box *box, struct ncref_error *err)
{
    const struct search *search = context;
    void *values;
    NCREF_TRY(ncref_fetch_stored(box, &values, err));
    size_t size = ncref_type_size(search->type);
    for (size_t i = 0, count = ncref_holding_box_size(box); i < count; i++) {
        const uint8_t *value = (uint8_t *)values + i * size;
        uint64_t number = flip(search->type, size == 1 ? *value : bits_of(search->type, value));
        if (number < MOST_CANDIDATES && !search->is_taken[number])
            search->is_taken[number] = true;
    }
    free(values);
    return NC_NOERR;
}

static int search_run(void *context, size_t number, struct ncref_error *err)
{
    struct search *search = context;
    return ncref_run_each_slab(&search->runs[number], note_taken, search, err);
}

static bool is_vacant(const struct ncref_holding *holding, uint64_t step)
{
    return holding->tenure && holding->tenure[step] == NCREF_VACANT;
}

/* Lists the steps that have values. */
static int list_runs(struct search *search, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = search->joined;
    for (const struct ncref_run *run = joined->runs; run < joined->runs + joined->run_count;
         run++) {
        for (uint64_t i = 0; run->holding && i < run->count; i++) {
            if (is_vacant(run->holding, run->first + i))
                continue;
            if (!NCREF_RESERVE(search->runs, search->run_capacity, search->run_count + 1))
                return NCREF_FAIL_MEMORY(err);
            if (i == 0 || is_vacant(run->holding, run->first + i - 1))
                search->runs[search->run_count++] =
                    (struct ncref_run){run->holding, run->first + i, run->start + i, 0};
            search->runs[search->run_count - 1].count++;
        }
    }
    return NC_NOERR;
}

/* Leaves `fill` as it is if no step holds it. Else it takes another value, if `may_change`. */
static int find_unused(const struct ncref_joined_var *joined, const struct ncref_packing *packing,
                       bool may_change, union ncref_value *fill, bool *is_found,
                       struct ncref_error *err)
{
    nc_type type = packing->type;
    size_t count = candidate_count(type);
    struct search search = {
        .joined = joined, .type = type, .is_taken = calloc(count, sizeof *search.is_taken)};
    int status = search.is_taken ? list_runs(&search, err) : NCREF_FAIL_MEMORY(err);
    if (status == NC_NOERR)
        status = ncref_run_tasks(search_run, &search, search.run_count, err);
    uint64_t own = flip(type, bits_of(type, fill));
    *is_found = status == NC_NOERR && own < count && !search.is_taken[own];
    for (size_t i = 0; status == NC_NOERR && may_change && !*is_found && i < count; i++) {
        *fill = candidate(type, i);
        *is_found = !search.is_taken[i];
    }
    free(search.is_taken);
    free(search.runs);
    return status;
}

static int refuse_fill(void *context, const struct ncref_holding_box *box, struct ncref_error *err)
{
    const struct ncref_joined_var *joined = context;
    void *values;
    NCREF_TRY(ncref_fetch_stored(box, &values, err));
    size_t size = ncref_type_size(joined->type);
    bool holds_fill = false;
    for (size_t i = 0, count = ncref_holding_box_size(box); i < count && !holds_fill; i++)
        holds_fill = memcmp((char *)values + i * size, &joined->fill, size) == 0;
    free(values);
    if (!holds_fill)
        return NC_NOERR;
    return NCREF_FAIL(err, NCREF_ECLASH,
                      "%s in %s has a value that is its _FillValue in %s: scan all the files again "
                      "without --append",
                      ncref_joined_name(joined), box->holding->input->name,
                      joined->holdings[0]->input->name);
}

/* A file that is appended comes under the _FillValue that an earlier gap gave the set. */
static int check_run(void *context, size_t number, struct ncref_error *err)
{
    struct ncref_joined_var *joined = context;
    const struct ncref_run *run = &joined->runs[number];
    if (!run->holding || !run->holding->borrows_fill)
        return NC_NOERR;
    struct ncref_packing packing;
    NCREF_TRY(ncref_holding_packing(run->holding, &packing, err));
    return masks(&packing, &joined->fill) ? NC_NOERR
                                          : ncref_run_each_slab(run, refuse_fill, joined, err);
}

/* Sets of release 0.1.0 have gaps without a _FillValue. They read as the default. */
static bool has_unmarked_gaps(const struct ncref_plan *plan, const struct ncref_joined_var *joined)
{
    if (!plan->options->allow_gaps ||
        ncref_attrs_find(&joined->holdings[0]->var->attrs, "_FillValue"))
        return false;
    for (const struct ncref_run *run = joined->runs; run < joined->runs + joined->run_count; run++)
        for (uint64_t i = 0; run->holding && run->holding->tenure && i < run->count; i++)
            if (is_vacant(run->holding, run->first + i))
                return true;
    return false;
}

int ncref_plan_gaps(struct ncref_plan *plan, struct ncref_joined_var *joined)
{
    const struct ncref_holding *model = joined->holdings[0];
    joined->fill = ncref_var_fill(model->var);
    if (joined->axis < 0 || !ncref_type_is_number(joined->type))
        return NC_NOERR;
    bool has_old_gaps = has_unmarked_gaps(plan, joined);
    bool is_borrowed = false;
    joined->has_missing = has_old_gaps;
    for (size_t i = 0; i < joined->run_count; i++) {
        joined->has_missing |= !joined->runs[i].holding;
        is_borrowed |= joined->runs[i].holding && joined->runs[i].holding->borrows_fill;
    }
    if (joined->conversion != NCREF_AS_STORED)
        return NC_NOERR;
    if (is_borrowed)
        return ncref_run_tasks(check_run, joined, joined->run_count, plan->err);
    struct ncref_packing packing;
    /* Scaling that is text cannot be applied, and has no bearing on a gap. */
    if (!joined->has_missing || ncref_holding_packing(model, &packing, plan->err) != NC_NOERR ||
        ncref_var_find_marker(model->var, &packing, &joined->fill))
        return NC_NOERR;
    bool is_found = false;
    NCREF_TRY(find_unused(joined, &packing, !has_old_gaps, &joined->fill, &is_found, plan->err));
    if (is_found)
        return NC_NOERR;
    NCREF_TRY(ncref_plan_unpack(joined, plan->err));
    ncref_buf_printf(&plan->notes, "%s has no value to spare for its gaps, and shows as %s%c",
                     ncref_joined_name(joined), ncref_type_name(joined->type), '\0');
    return NC_NOERR;
}
