#include "join/variables/differences.h"

#include "base/grid.h"
#include "model/types.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Shares of a coordinate's largest value, from which the small ones are often computed. Doubles
 * have room for errors that add up, as they do where each value is the last plus a step. */
#define FLOAT_ROUNDING (2 * FLT_EPSILON)
#define DOUBLE_ROUNDING 1e-12L
/* More than this share of the mean step is a shift, however coarse the numbers are. */
#define MOST_ROUNDING 0.1L

struct coordinate {
    int rank;
    uint64_t shape[NCREF_MAX_RANK];
    size_t count;
    long double *values;
};

static bool is_missing(long double value)
{
    return value == NCREF_MISSING || isnan(value);
}

static long double rounding_of(const struct coordinate *own, nc_type a, nc_type b)
{
    long double low = INFINITY;
    long double high = -INFINITY;
    for (size_t i = 0; i < own->count; i++) {
        if (is_missing(own->values[i]) || isinf(own->values[i]))
            continue;
        low = fminl(low, own->values[i]);
        high = fmaxl(high, own->values[i]);
    }
    uint64_t longest = 1;
    for (int axis = 0; axis < own->rank; axis++)
        longest = ncref_max(longest, own->shape[axis]);
    long double largest = fmaxl(fabsl(low), fabsl(high));
    if (low > high || (a != NC_FLOAT && a != NC_DOUBLE && b != NC_FLOAT && b != NC_DOUBLE))
        return 0;
    if (low == high)
        return largest * 4 * DBL_EPSILON;
    return fminl(largest * (a == NC_FLOAT || b == NC_FLOAT ? FLOAT_ROUNDING : DOUBLE_ROUNDING),
                 MOST_ROUNDING * (high - low) / (long double)longest);
}

/* The distance to the nearer neighbour, along the axis where that is largest. */
static long double step_at(const struct coordinate *own, size_t i)
{
    const long double *value = &own->values[i];
    long double step = 0;
    size_t stride = 1;
    for (int axis = own->rank; axis-- > 0; stride *= own->shape[axis]) {
        uint64_t index = i / stride % own->shape[axis];
        long double nearest = INFINITY;
        if (index > 0 && !is_missing(*(value - stride)))
            nearest = fabsl(*value - *(value - stride));
        if (index + 1 < own->shape[axis] && !is_missing(value[stride]))
            nearest = fminl(nearest, fabsl(*value - value[stride]));
        step = isfinite(nearest) ? fmaxl(step, nearest) : step;
    }
    return step;
}

static void describe(const struct coordinate *own, size_t at, long double other,
                     struct ncref_difference *difference)
{
    char index[NCREF_MAX_RANK * 21 + 1] = "0";
    size_t stride = own->count;
    for (int axis = 0, size = 0; axis < own->rank; axis++) {
        stride /= own->shape[axis];
        size += snprintf(index + size, sizeof index - (size_t)size, "%s%" PRIu64,
                         axis > 0 ? "," : "", at / stride % own->shape[axis]);
    }
    if (is_missing(own->values[at]) || is_missing(other))
        snprintf(difference->text, sizeof difference->text, " (one has none at index %.99s)",
                 index);
    else
        snprintf(difference->text, sizeof difference->text, " (by %.3Lg at index %.99s)",
                 fabsl(own->values[at] - other), index);
}

static int measure_numbers(const struct ncref_step_range *a, const struct ncref_step_range *b,
                           const char *units, struct coordinate *own,
                           struct ncref_difference *difference, struct ncref_error *err)
{
    void *values;
    NCREF_TRY(ncref_range_read(b, units, &values, err));
    struct coordinate second = *own;
    second.values = values;
    long double rounding = rounding_of(own, a->from->var->type, b->from->var->type);
    /* Floats may be stored as doubles. Times that one float stands for can be hours apart. */
    bool may_be_widened = !ncref_units_are_time(units);
    difference->share = 0;
    for (size_t i = 0; i < own->count; i++) {
        long double value = own->values[i];
        long double other = second.values[i];
        if (value == other || (is_missing(value) && is_missing(other)))
            continue;
        bool is_whole = value == floorl(value) && other == floorl(other);
        if (fabsl(value - other) <= rounding ||
            (may_be_widened && !is_whole && ((float)value == other || (float)other == value)))
            continue;
        double share =
            is_missing(value) || is_missing(other) || isinf(value) || isinf(other)
                ? INFINITY
                : (double)(fabsl(value - other) / fminl(step_at(own, i), step_at(&second, i)));
        if (share > difference->share) {
            difference->share = share;
            describe(own, i, other, difference);
        }
    }
    free(values);
    return NC_NOERR;
}

/* Without the blanks or NULs that pad it. */
static size_t text_size(const char *text, size_t width)
{
    while (width > 0 && (text[width - 1] == ' ' || text[width - 1] == '\0'))
        width--;
    return width;
}

/* `own` has the shape of the first. */
static int measure_texts(const struct ncref_step_range *a, const struct ncref_step_range *b,
                         const struct coordinate *own, struct ncref_difference *difference,
                         struct ncref_error *err)
{
    size_t widths[] = {own->shape[own->rank - 1], b->from->var->shape[b->from->var->rank - 1]};
    void *texts[2] = {0};
    NCREF_TRY(ncref_range_read(a, NULL, &texts[0], err));
    int status = ncref_range_read(b, NULL, &texts[1], err);
    bool are_equal = status == NC_NOERR;
    for (size_t i = 0; i < ncref_volume(own->rank - 1, own->shape, 1) && are_equal; i++) {
        const char *left = (char *)texts[0] + i * widths[0];
        const char *right = (char *)texts[1] + i * widths[1];
        size_t size = text_size(left, widths[0]);
        are_equal = size == text_size(right, widths[1]) && memcmp(left, right, size) == 0;
    }
    difference->share = are_equal ? 0 : INFINITY;
    free(texts[0]);
    free(texts[1]);
    return status;
}

int ncref_difference_measure(const struct ncref_step_range *a, const struct ncref_step_range *b,
                             const char *units, struct ncref_difference *difference,
                             struct ncref_error *err)
{
    const struct ncref_input_var *from = a->from;
    *difference = (struct ncref_difference){.share = INFINITY};
    if (from->adds_axis != b->from->adds_axis && a->count > 1) /* only one of them has each step */
        return NC_NOERR;
    struct coordinate own = {.rank = from->var->rank};
    for (int axis = 0; axis < own.rank; axis++)
        own.shape[axis] =
            axis == from->axis && !from->adds_axis ? a->count : from->var->shape[axis];
    own.count = ncref_volume(own.rank, own.shape, 1);
    if (from->var->type == NC_CHAR && own.rank > 0 && from->axis < own.rank - 1 + from->adds_axis &&
        b->from->var->rank == own.rank)
        return measure_texts(a, b, &own, difference, err);
    if (!from->is_auxiliary || !ncref_type_is_number(from->var->type))
        return NC_NOERR;
    void *values;
    NCREF_TRY(ncref_range_read(a, units, &values, err));
    own.values = values;
    int status = measure_numbers(a, b, units, &own, difference, err);
    free(values);
    return status;
}
