/* Copying elements between two arrays that are laid out differently: a chunk into a larger array,
 * a transposed chunk into C order, or one field out of records. */
#ifndef NCREF_BASE_STRIDED_H
#define NCREF_BASE_STRIDED_H

#include "base/grid.h"

/* Converts `count` values, and returns a netCDF status. The steps count elements and may be zero or
 * negative. Neither pointer need be aligned, and the two sides must not overlap. */
typedef int ncref_converter(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step,
                            size_t count);

/* The nested loops of one copy, the innermost first. */
struct ncref_strided {
    size_t to_size; /* of an element, in bytes */
    size_t from_size;
    int depth;
    struct ncref_loop {
        size_t count;
        ptrdiff_t to_step; /* in elements */
        ptrdiff_t from_step;
    } loops[NCREF_MAX_RANK];
};

/* Starts as the copy of one element. */
static inline void ncref_strided_init(struct ncref_strided *copy, size_t to_size, size_t from_size)
{
    copy->to_size = to_size;
    copy->from_size = from_size;
    copy->depth = 1;
    copy->loops[0] = (struct ncref_loop){1, 1, 1};
}

/* Puts a loop around the others. One that only continues the loop inside it is merged with that. */
static inline void ncref_strided_add(struct ncref_strided *copy, size_t count, ptrdiff_t to_step,
                                     ptrdiff_t from_step)
{
    if (count == 1)
        return;
    struct ncref_loop *inner = &copy->loops[copy->depth - 1];
    if (inner->count == 1)
        *inner = (struct ncref_loop){count, to_step, from_step};
    else if (to_step == inner->to_step * (ptrdiff_t)inner->count &&
             from_step == inner->from_step * (ptrdiff_t)inner->count)
        inner->count *= count;
    else
        copy->loops[copy->depth++] = (struct ncref_loop){count, to_step, from_step};
}

/* Plans the copy of a box of `count` elements between two arrays in C order. */
void ncref_strided_init_box(struct ncref_strided *copy, size_t size, int rank,
                            const uint64_t *count, const uint64_t *to_shape,
                            const uint64_t *from_shape);

/* Whether the innermost loop takes neighbours to neighbours. */
static inline bool ncref_strided_has_rows(const struct ncref_strided *copy)
{
    return copy->loops[0].to_step == 1 && copy->loops[0].from_step == 1 &&
           copy->to_size == copy->from_size;
}

/* Copies the first `to_size` bytes of each element. Both pointers are at the first one. */
void ncref_strided_copy(const struct ncref_strided *copy, void *to, const void *from);
/* Converts all elements, and returns the converter's last failure. */
int ncref_strided_convert(const struct ncref_strided *copy, ncref_converter *converter, void *to,
                          const void *from);

/* Fills `to` with `count` copies of an element, or with zeros if that is null. */
void ncref_repeat(void *to, size_t count, const void *element, size_t size);

#endif
