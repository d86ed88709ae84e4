/* The part of a variable that a caller reads. */
#ifndef NCREF_READ_CELLS_SLAB_H
#define NCREF_READ_CELLS_SLAB_H

#include <stddef.h>

/* A selection that the caller has checked: inside the variable, with no zero count and positive
 * strides. A scalar needs none of the arrays. */
struct ncref_slab {
    const size_t *start;
    const size_t *count;
    const ptrdiff_t *stride; /* null for ones */
    const ptrdiff_t *map;    /* steps in the caller's buffer, in elements; null for C order */
};

#endif
