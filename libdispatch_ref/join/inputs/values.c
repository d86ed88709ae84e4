#include "join/inputs/values.h"

#include "base/grid.h"
#include "io/io.h"
#include "model/types.h"

#include <stdlib.h>
#include <string.h>

#define BATCH 512
#define SLAB_VALUES (256 * 1024)

struct ncref_input_box ncref_range_box(const struct ncref_step_range *range)
{
    const struct ncref_input_var *from = range->from;
    struct ncref_input_box box = {.from = from};
    for (int axis = 0; axis < from->var->rank; axis++)
        box.count[axis] = from->var->shape[axis];
    if (from->axis >= 0 && !from->adds_axis) {
        box.start[from->axis] = range->first;
        box.count[from->axis] = range->count;
    }
    return box;
}

size_t ncref_input_box_size(const struct ncref_input_box *box)
{
    return ncref_volume(box->from->var->rank, box->count, 1);
}

int ncref_range_each_slab(const struct ncref_step_range *range, ncref_slab_visitor *visit,
                          void *context, struct ncref_error *err)
{
    struct ncref_input_box box = ncref_range_box(range);
    size_t total = ncref_input_box_size(&box);
    size_t rows = range->from->var->rank > 0 ? box.count[0] : 1;
    size_t end = box.start[0] + rows;
    size_t step = total > 0 && rows > 0 ? ncref_max(SLAB_VALUES / (total / rows), 1) : rows;
    for (; total > 0 && box.start[0] < end; box.start[0] += step) {
        box.count[0] = ncref_min(step, end - box.start[0]);
        NCREF_TRY(visit(context, &box, err));
    }
    return NC_NOERR;
}

static void *new_array(size_t count, size_t size)
{
    return count < PTRDIFF_MAX ? calloc(count + 1, size) : NULL;
}

int ncref_input_box_read(const struct ncref_input_box *box, void **values, struct ncref_error *err)
{
    const struct ncref_input_var *from = box->from;
    size_t size = ncref_input_box_size(box);
    *values = new_array(size, ncref_type_size(from->var->type));
    if (!*values)
        return NCREF_FAIL_MEMORY(err);
    if (size == 0)
        return NC_NOERR;
    struct ncref_slab slab = {.start = box->start, .count = box->count};
    int status = ncref_read(from->input->reader, from->var, &slab, from->var->type, *values, err);
    if (status != NC_NOERR) {
        ncref_error_prefix(err, "%s", from->input->name);
        free(*values);
        *values = NULL;
    }
    return status;
}

/* A double would lose the last digits of a time in nanoseconds. */
static long double exactly(const struct ncref_packing *packing, const void *stored, size_t i,
                           double unpacked)
{
    if (packing->scale != 1 || packing->offset != 0)
        return unpacked;
    if (packing->type == NC_INT64)
        return (long double)((const int64_t *)stored)[i];
    return packing->type == NC_UINT64 ? (long double)((const uint64_t *)stored)[i] : unpacked;
}

static void make_physical(const struct ncref_packing *packing, struct ncref_rebase rebase,
                          const void *stored, size_t count, long double *values)
{
    double unpacked[BATCH];
    ncref_unpack(packing, stored, count, NC_DOUBLE, NC_FILL_DOUBLE, unpacked);
    for (size_t i = 0; i < count; i++) {
        long double value = exactly(packing, stored, i, unpacked[i]);
        values[i] = unpacked[i] == NC_FILL_DOUBLE
                        ? NCREF_MISSING
                        : (value * rebase.factor + rebase.shift) / rebase.divisor;
    }
}

int ncref_input_box_read_physical(const struct ncref_input_box *box, const char *units,
                                  long double **values, struct ncref_error *err)
{
    const struct ncref_var *var = box->from->var;
    struct ncref_packing packing;
    struct ncref_rebase rebase;
    ncref_input_var_rebase(box->from, units, &rebase);
    void *stored;
    *values = NULL;
    NCREF_TRY(ncref_input_var_packing(box->from, &packing, err));
    NCREF_TRY(ncref_input_box_read(box, &stored, err));
    size_t size = ncref_input_box_size(box);
    *values = new_array(size, sizeof **values);
    for (size_t i = 0; *values && i < size; i += BATCH)
        make_physical(&packing, rebase, (char *)stored + i * ncref_type_size(var->type),
                      ncref_min(BATCH, size - i), *values + i);
    ncref_values_free(stored, var->type, size);
    return *values ? NC_NOERR : NCREF_FAIL_MEMORY(err);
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
    return same_text(own, units) ||
           (own && units && ncref_type_is_number(from->var->type) &&
            ncref_units_relate(own, units, ncref_input_var_calendar(from), rebase));
}

int ncref_read_in_parallel(size_t count, ncref_parallel_task *task, void *context,
                           struct ncref_error *err)
{
    return ncref_parallel_for(count, ncref_io_threads(true), task, context, err);
}
