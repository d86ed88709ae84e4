/* Copying the selected values of a cell to their places in the caller's buffer. */
#ifndef NCREF_READ_CELLS_SCATTER_H
#define NCREF_READ_CELLS_SCATTER_H

#include "model/types.h"
#include "read/cells/grid.h"
#include "read/cells/slab.h"

/* The caller's buffer, and the values that belong in it. */
struct ncref_read_buffer {
    struct ncref_selection selection;
    ptrdiff_t steps[NCREF_MAX_RANK]; /* in elements */
    uint64_t elements;
    char *values;
    size_t value_size;
    size_t source_size; /* of the variable's own type */
    bool converts;
    ncref_converter *converter;
};

void ncref_read_buffer_init(struct ncref_read_buffer *buffer, const struct ncref_var *var,
                            const struct ncref_slab *slab, nc_type type, void *values);

/* The copy of one cell. */
struct ncref_scatter {
    const struct ncref_read_buffer *buffer;
    char *to;
    uint64_t from;  /* in elements */
    bool takes_all; /* of the cell's values that lie within the variable */
    struct ncref_strided copy;
};

/* The selection must touch the box. */
void ncref_scatter_plan(struct ncref_scatter *scatter, const struct ncref_read_buffer *buffer,
                        const struct ncref_box *box);

/* Whether the cell's values, just as they are, belong at `to`. */
bool ncref_scatter_is_direct(const struct ncref_scatter *scatter, const struct ncref_box *box);

/* Both return the converter's status. The second gives every place the one value. */
int ncref_scatter_values(const struct ncref_scatter *scatter, const void *values);
int ncref_scatter_constant(struct ncref_scatter *scatter, const void *value);

/* A failed read of strings must leave nothing to free. So every place is made null beforehand, and
 * is freed and made null again after a failure. */
void ncref_read_buffer_null_strings(const struct ncref_read_buffer *buffer, bool frees);

#endif
