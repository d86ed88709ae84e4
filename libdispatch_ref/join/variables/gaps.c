#include "join/variables/gaps.h"

#include "base/json_tree.h"
#include "join/attrs/values.h"
#include "model/numbers.h"
#include "model/types.h"

#include <stdatomic.h>
#include <stdlib.h>

#define MOST_CANDIDATES 65536

/* A search of a variable's integers for values that could mark its gaps. The candidates are
 * numbered from the end of the type's range where real values are the least likely. */
struct search {
    nc_type type; /* unsigned if `_Unsigned` says so */
    const struct ncref_step_range *ranges;
    atomic_bool *is_taken; /* for each candidate */
};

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
    for (size_t i = 0; i < packing->missing_count && !ncref_packing_masks(packing, marker); i++)
        if (ncref_number_convert(packing->missing[i], packing->type, true, &number))
            *marker = number;
    /* netCDF's default marks what was never written, but any byte may be a real value. */
    if (ncref_packing_masks(packing, marker) ||
        (ncref_type_size(var->type) > 1 && packing->type == var->type))
        return true;
    const long double invalid[] = {(long double)packing->valid_max + 1,
                                   (long double)packing->valid_min - 1};
    for (size_t i = 0; i < NCREF_COUNT_OF(invalid); i++) {
        if (ncref_number_convert(invalid[i], packing->type, false, &number) &&
            ncref_packing_masks(packing, &number)) {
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

static union ncref_value candidate(nc_type type, size_t number)
{
    union ncref_value value = {0};
    ncref_number_convert(flip(type, number), ncref_integer_type(ncref_type_size(type), false),
                         false, &value);
    return value;
}

static void note_taken(void *context, const void *values, size_t count)
{
    const struct search *search = context;
    size_t size = ncref_type_size(search->type);
    for (const uint8_t *value = values; count-- > 0; value += size) {
        uint64_t number = flip(search->type, size == 1 ? *value : bits_of(search->type, value));
        if (number < MOST_CANDIDATES && !search->is_taken[number])
            search->is_taken[number] = true;
    }
}

static bool is_empty(const struct ncref_step_range *range, uint64_t i)
{
    return ncref_input_var_priority(range->from, range->first + i) == NCREF_PRIORITY_EMPTY;
}

/* Reads the steps of a range that have values. */
static int search_range(void *search, size_t number, struct ncref_error *err)
{
    const struct ncref_step_range *range = &((struct search *)search)->ranges[number];
    for (uint64_t first = 0, end = 0; range->from && first < range->count; first = ++end) {
        while (end < range->count && !is_empty(range, end))
            end++;
        struct ncref_step_range filled = {range->from, range->first + first, .count = end - first};
        if (filled.count > 0)
            NCREF_TRY(ncref_range_each_slab(&filled, NULL, note_taken, search, err));
    }
    return NC_NOERR;
}

/* Leaves `fill` as it is if no step holds it. Else it takes another value, if `may_change`. */
static int find_unused(const struct ncref_var_ranges *ranges, const struct ncref_packing *packing,
                       bool may_change, union ncref_value *fill, bool *is_found,
                       struct ncref_error *err)
{
    nc_type type = packing->type;
    size_t count = ncref_type_size(type) == 1 ? 256 : MOST_CANDIDATES;
    struct search search = {type, ranges->items, calloc(count, sizeof *search.is_taken)};
    if (!search.is_taken)
        return NCREF_FAIL_MEMORY(err);
    int status = ncref_read_in_parallel(ranges->count, search_range, &search, err);
    uint64_t own = flip(type, bits_of(type, fill));
    *is_found = status == NC_NOERR && own < count && !search.is_taken[own];
    for (size_t i = 0; status == NC_NOERR && may_change && !*is_found && i < count; i++) {
        *fill = candidate(type, i);
        *is_found = !search.is_taken[i];
    }
    free(search.is_taken);
    return status;
}

int ncref_gaps_mark(const struct ncref_joined_var *joined, const struct ncref_var_ranges *ranges,
                    bool allows_gaps, struct ncref_conversion *conversion, struct ncref_error *err)
{
    const struct ncref_input_var *model = joined->inputs[0];
    if (joined->axis < 0 || !ncref_type_is_number(conversion->type))
        return NC_NOERR;
    /* Sets of release 0.1.0 have gaps without a _FillValue. They read as the default, which must
     * then be the mark. */
    bool lacks_fill = allows_gaps && !ncref_attrs_find(&model->var->attrs, "_FillValue");
    bool has_unmarked = false;
    for (size_t r = 0; r < ranges->count; r++) {
        const struct ncref_step_range *range = &ranges->items[r];
        for (uint64_t i = 0; lacks_fill && range->from && i < range->count; i++)
            has_unmarked |= is_empty(range, i);
        conversion->has_missing |= !range->from || has_unmarked;
    }
    struct ncref_packing packing;
    /* Scaling that is text cannot be applied, and has no bearing on a gap. */
    if (!conversion->has_missing || conversion->kind != NCREF_AS_STORED ||
        ncref_input_var_packing(model, &packing, err) != NC_NOERR ||
        ncref_var_find_marker(model->var, &packing, &conversion->fill))
        return NC_NOERR;
    bool is_found = false;
    NCREF_TRY(find_unused(ranges, &packing, !has_unmarked, &conversion->fill, &is_found, err));
    return is_found ? NC_NOERR : ncref_conversion_unpack(joined, conversion, err);
}
