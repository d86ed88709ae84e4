/* The short cut for reads that stay within the cell that a variable last read, as loops over
 * elements and rows do. It takes no lock that could make a thread wait: whoever finds `is_busy` set
 * goes another way. */
#ifndef NCREF_READ_CACHE_SHORTCUT_H
#define NCREF_READ_CACHE_SHORTCUT_H

#include "read/cells/grid.h"
#include "read/cells/slab.h"

#include <stdatomic.h>

struct ncref_shortcut {
    atomic_bool is_busy;   /* guards the rest */
    const uint8_t *values; /* or null */
    struct ncref_box box;
};

/* False if the read has to go the long way. */
bool ncref_shortcut_read(struct ncref_shortcut *shortcut, const struct ncref_var *var,
                         const struct ncref_slab *slab, nc_type type, void *values, int *status);

/* Points at a cell's values, or at none. False, with nothing changed, while a read uses the old. */
bool ncref_shortcut_try_set(struct ncref_shortcut *shortcut, const struct ncref_cell *cell,
                            const uint8_t *values);

#endif
