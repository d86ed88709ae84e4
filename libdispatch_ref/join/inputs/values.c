#include "join/inputs/values.h"

#include "base/grid.h"
#include "io/io.h"
#include "model/numbers.h"
#include "model/types.h"
#include "model/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 512
#define SLAB_VALUES (256 * 1024)

struct box {
    size_t start[NCREF_MAX_RANK];
    size_t count[NCREF_MAX_RANK];
};

static struct box box_of(const struct ncref_step_range *range)
{
    const struct ncref_input_var *from = range->from;
    struct box box = {0};
    for (int axis = 0; axis < from->var->rank; axis++)
        box.count[axis] = from->var->shape[axis];
    if (from->axis >= 0 && !from->adds_axis) {
        box.start[from->axis] = range->first;
        box.count[from->axis] = range->count;
    }
    return box;
}

static void make_physical(const struct ncref_packing *packing, struct ncref_rebase rebase,
                          const void *stored, size_t count, long double *values)
{
    double unpacked[BATCH];
    ncref_unpack(packing, stored, count, NC_DOUBLE, NC_FILL_DOUBLE, unpacked);
    /* A double would lose the last digits of a time in nanoseconds. */
    bool is_wide = ncref_packing_is_wide(packing);
    for (size_t i = 0; i < count; i++) {
        long double value = is_wide ? ncref_number_at(packing->type, stored, i) : unpacked[i];
        values[i] = unpacked[i] == NC_FILL_DOUBLE
                        ? NCREF_MISSING
                        : (value * rebase.factor + rebase.shift) / rebase.divisor;
    }
}

/* Replaces stored numbers by physical ones. */
static int convert(const struct ncref_input_var *from, const char *units, size_t count,
                   void **values, struct ncref_error *err)
{
    struct ncref_packing packing;
    struct ncref_rebase rebase;
    NCREF_TRY(ncref_input_var_packing(from, &packing, err));
    ncref_input_var_rebase(from, units, &rebase);
    long double *physical = calloc(count + 1, sizeof *physical);
    if (!physical)
        return NCREF_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i += BATCH)
        make_physical(&packing, rebase, (char *)*values + i * ncref_type_size(from->var->type),
                      ncref_min(BATCH, count - i), physical + i);
    free(*values);
    *values = physical;
    return NC_NOERR;
}

static int shift_indexes(const struct ncref_input_var *from, size_t count, char *values,
                         struct ncref_error *err)
{
    nc_type type = from->var->type;
    struct ncref_packing packing;
    NCREF_TRY(ncref_input_var_packing(from, &packing, err));
    union ncref_value fill = ncref_var_fill(from->var);
    for (; count-- > 0; values += ncref_type_size(type)) {
        union ncref_value value = {0};
        memcpy(&value, values, ncref_type_size(type));
        long double index = ncref_number_at(type, &value, 0);
        if (index < 0 || ncref_value_equals(type, &value, &fill) ||
            ncref_packing_masks(&packing, &value))
            continue;
        if (index >= (long double)from->indexed->length)
            return NCREF_FAIL(err, NCREF_ECLASH,
                              "%s has the index %.0Lf, but %s has %" PRIu64 " points",
                              from->path + 1, index, from->indexed->name, from->indexed->length);
        if (!ncref_number_convert(index + from->index_shift, type, false, &value) ||
            ncref_value_equals(type, &value, &fill) || ncref_packing_masks(&packing, &value))
            return NCREF_FAIL(err, NCREF_ECLASH,
                              "%s cannot hold the index %.0Lf of the joined %s: join fewer files",
                              from->path + 1, index + from->index_shift, from->indexed->name);
        memcpy(values, &value, ncref_type_size(type));
    }
    return NC_NOERR;
}

static int read_box(const struct ncref_input_var *from, struct box box, const char *units,
                    void **values, struct ncref_error *err)
{
    const struct ncref_var *var = from->var;
    size_t count = ncref_volume(var->rank, box.count, 1);
    *values = count < PTRDIFF_MAX ? calloc(count + 1, ncref_type_size(var->type)) : NULL;
    if (!*values)
        return NCREF_FAIL_MEMORY(err);
    struct ncref_slab slab = {.start = box.start, .count = box.count};
    int status =
        count > 0 ? ncref_read(from->input->reader, var, &slab, var->type, *values, err) : NC_NOERR;
    if (status == NC_NOERR && from->indexed)
        status = shift_indexes(from, count, *values, err);
    if (status != NC_NOERR)
        ncref_error_prefix(err, "%s", from->input->name);
    else if (units)
        status = convert(from, units, count, values, err);
    if (status != NC_NOERR) {
        free(*values);
        *values = NULL;
    }
    return status;
}

int ncref_range_read(const struct ncref_step_range *range, const char *units, void **values,
                     struct ncref_error *err)
{
    return read_box(range->from, box_of(range), units, values, err);
}

static int each_slab(const struct ncref_step_range *range, const char *units,
                     ncref_slab_visitor *visit, void *context, struct ncref_error *err)
{
    const struct ncref_var *var = range->from->var;
    struct box box = box_of(range);
    size_t total = ncref_volume(var->rank, box.count, 1);
    size_t rows = var->rank > 0 ? box.count[0] : 1;
    for (size_t end = box.start[0] + rows; total > 0 && box.start[0] < end;
         box.start[0] += box.count[0]) {
        box.count[0] = ncref_min(ncref_max(SLAB_VALUES / (total / rows), 1), end - box.start[0]);
        size_t count = total / rows * box.count[0];
        void *values;
        NCREF_TRY(read_box(range->from, box, units, &values, err));
        visit(context, values, count);
        ncref_values_free(values, var->type, count);
    }
    return NC_NOERR;
}

int ncref_range_each_slab(const struct ncref_step_range *range, const char *units,
                          ncref_slab_visitor *visit, void *context, struct ncref_error *err)
{
    for (uint64_t i = 0; i < (range->from->adds_axis ? range->count : 1); i++)
        NCREF_TRY(each_slab(range, units, visit, context, err));
    return NC_NOERR;
}

static size_t trimmed_size(const char *text)
{
    size_t size = text ? strlen(text) : 0;
    while (size > 0 && text[size - 1] == ' ')
        size--;
    return size;
}

static bool same_text(const char *a, const char *b)
{
    size_t size = trimmed_size(a);
    return size == trimmed_size(b) && (size == 0 || memcmp(a, b, size) == 0);
}

bool ncref_input_var_rebase(const struct ncref_input_var *from, const char *units,
                            struct ncref_rebase *rebase)
{
    const char *own = ncref_input_var_text(from, "units");
    *rebase = NCREF_SAME_UNITS;
    return same_text(own, units) || (own && units && ncref_units_are_synonyms(own, units)) ||
           (own && units && ncref_type_is_number(from->var->type) &&
            ncref_units_relate(own, units, ncref_input_var_calendar(from), rebase));
}

int ncref_read_in_parallel(size_t count, ncref_parallel_task *task, void *context,
                           struct ncref_error *err)
{
    return ncref_parallel_for(count, ncref_io_threads(true), task, context, err);
}
