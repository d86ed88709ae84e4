#include "base/strided.h"

#include <string.h>

void ncref_strided_init_box(struct ncref_strided *copy, size_t size, int rank,
                            const uint64_t *count, const uint64_t *to_shape,
                            const uint64_t *from_shape)
{
    ncref_strided_init(copy, size, size);
    uint64_t to_step = 1;
    uint64_t from_step = 1;
    for (int axis = rank; axis-- > 0;) {
        ncref_strided_add(copy, count[axis], (ptrdiff_t)to_step, (ptrdiff_t)from_step);
        to_step *= to_shape[axis];
        from_step *= from_shape[axis];
    }
}

/* Inlined, so that a constant `size` becomes one load and one store. */
static inline __attribute__((always_inline)) void copy_pieces(char *to, ptrdiff_t to_bytes,
                                                              const char *from,
                                                              ptrdiff_t from_bytes, size_t count,
                                                              size_t size)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memcpy(to + i * to_bytes, from + i * from_bytes, size);
}

/* Runs the loops from `level` down to `lowest`, which moves `size` bytes at a time. */
static void copy_loops(const struct ncref_strided *copy, int level, int lowest, size_t size,
                       char *to, const char *from)
{
    size_t count = copy->loops[level].count;
    ptrdiff_t to_bytes = copy->loops[level].to_step * (ptrdiff_t)copy->to_size;
    ptrdiff_t from_bytes = copy->loops[level].from_step * (ptrdiff_t)copy->from_size;
    if (level > lowest) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
            copy_loops(copy, level - 1, lowest, size, to + i * to_bytes, from + i * from_bytes);
    } else if (size == 8) {
        copy_pieces(to, to_bytes, from, from_bytes, count, 8);
    } else if (size == 4) {
        copy_pieces(to, to_bytes, from, from_bytes, count, 4);
    } else if (size == 2) {
        copy_pieces(to, to_bytes, from, from_bytes, count, 2);
    } else if (size == 1) {
        copy_pieces(to, to_bytes, from, from_bytes, count, 1);
    } else {
        copy_pieces(to, to_bytes, from, from_bytes, count, size);
    }
}

void ncref_strided_copy(const struct ncref_strided *copy, void *to, const void *from)
{
    size_t row_bytes = copy->loops[0].count * copy->to_size;
    if (!ncref_strided_has_rows(copy))
        copy_loops(copy, copy->depth - 1, 0, copy->to_size, to, from);
    else if (copy->depth > 1)
        copy_loops(copy, copy->depth - 1, 1, row_bytes, to, from);
    else
        memcpy(to, from, row_bytes);
}

static int convert_loops(const struct ncref_strided *copy, int level, ncref_converter *converter,
                         char *to, const char *from)
{
    struct ncref_loop loop = copy->loops[level];
    if (level == 0)
        return converter(to, loop.to_step, from, loop.from_step, loop.count);
    ptrdiff_t to_bytes = loop.to_step * (ptrdiff_t)copy->to_size;
    ptrdiff_t from_bytes = loop.from_step * (ptrdiff_t)copy->from_size;
    int status = 0;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)loop.count; i++) {
        int inner =
            convert_loops(copy, level - 1, converter, to + i * to_bytes, from + i * from_bytes);
        status = inner != 0 ? inner : status;
    }
    return status;
}

int ncref_strided_convert(const struct ncref_strided *copy, ncref_converter *converter, void *to,
                          const void *from)
{
    return convert_loops(copy, copy->depth - 1, converter, to, from);
}

void ncref_repeat(void *to, size_t count, const void *element, size_t size)
{
    size_t total = count * size;
    if (!element || count == 0) {
        memset(to, 0, total);
        return;
    }
    memcpy(to, element, size);
    for (size_t done = size; done < total; done *= 2)
        memcpy((char *)to + done, to, ncref_min(done, total - done));
}
