#include "read/cache/shortcut.h"

#include "read/cells/scatter.h"

#include <string.h>

static bool try_enter(struct ncref_shortcut *shortcut)
{
    return !atomic_exchange_explicit(&shortcut->is_busy, true, memory_order_acquire);
}

static void leave(struct ncref_shortcut *shortcut)
{
    atomic_store_explicit(&shortcut->is_busy, false, memory_order_release);
}

/* Out of line, so that its large frame costs a read of one element nothing. */
__attribute__((noinline)) static bool read_many(const struct ncref_shortcut *shortcut,
                                                const struct ncref_var *var,
                                                const struct ncref_slab *slab, nc_type type,
                                                void *values, int *status)
{
    struct ncref_read_buffer buffer;
    ncref_read_buffer_init(&buffer, var, slab, type, values);
    for (int axis = 0; axis < var->rank; axis++) {
        struct ncref_side side = shortcut->box.sides[axis];
        if (ncref_run_last(buffer.selection.runs[axis]) - side.first >= side.length)
            return false;
    }
    struct ncref_scatter scatter;
    ncref_scatter_plan(&scatter, &buffer, &shortcut->box);
    *status = ncref_scatter_values(&scatter, shortcut->values);
    return true;
}

static bool read_entered(const struct ncref_shortcut *shortcut, const struct ncref_var *var,
                         const struct ncref_slab *slab, nc_type type, void *values, int *status)
{
    if (!shortcut->values)
        return false;
    uint64_t element = 0;
    size_t counts = 1;
    for (int axis = 0; axis < var->rank; axis++) {
        const struct ncref_side *side = &shortcut->box.sides[axis];
        uint64_t offset = slab->start[axis] - side->first; /* wraps around if before the cell */
        if (offset >= side->length)
            return false;
        element += offset * side->step;
        counts |= slab->count[axis];
    }
    if (counts != 1)
        return read_many(shortcut, var, slab, type, values, status);

    size_t size = ncref_type_size(var->type);
    const uint8_t *value = shortcut->values + element * size;
    *status = NC_NOERR;
    if (type == var->type && size == sizeof(float))
        memcpy(values, value, sizeof(float));
    else if (type == var->type && size == sizeof(double))
        memcpy(values, value, sizeof(double));
    else
        *status = ncref_converter_for(type, var->type)(values, 1, value, 1, 1);
    return true;
}

bool ncref_shortcut_read(struct ncref_shortcut *shortcut, const struct ncref_var *var,
                         const struct ncref_slab *slab, nc_type type, void *values, int *status)
{
    if (!try_enter(shortcut))
        return false;
    bool is_done = read_entered(shortcut, var, slab, type, values, status);
    leave(shortcut);
    return is_done;
}

bool ncref_shortcut_try_set(struct ncref_shortcut *shortcut, const struct ncref_cell *cell,
                            const uint8_t *values)
{
    if (!try_enter(shortcut))
        return false;
    shortcut->values = values;
    if (values)
        ncref_cell_box(cell, &shortcut->box);
    leave(shortcut);
    return true;
}
