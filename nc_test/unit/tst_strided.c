/* The strided copier against a plain loop over every element. */
#include "base/strided.h"
#include "check.h"

#include <string.h>

#define RANK 4
#define MOST_BYTES (5 * 5 * 5 * 5 * 16)

static uint64_t below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

/* A box of a C-order array goes to the corner of another, perhaps only part of each element. */
static void check_random_box(const uint8_t *from)
{
    static uint8_t copied[MOST_BYTES];
    static uint8_t expected[MOST_BYTES];
    int rank = (int)below(RANK + 1);
    size_t size = 1 + below(12);
    size_t from_size = size + below(2) * below(5);
    uint64_t count[RANK];
    uint64_t to_shape[RANK];
    uint64_t from_shape[RANK];
    for (int axis = 0; axis < rank; axis++) {
        count[axis] = 1 + below(4);
        to_shape[axis] = count[axis] + below(2);
        from_shape[axis] = count[axis] + below(2);
    }
    memset(copied, 0, sizeof copied);
    memset(expected, 0, sizeof expected);
    uint64_t at[RANK] = {0};
    do {
        memcpy(expected + ncref_grid_number(rank, to_shape, at) * size,
               from + ncref_grid_number(rank, from_shape, at) * from_size, size);
    } while (ncref_index_next(at, count, rank));

    struct ncref_strided copy;
    ncref_strided_init_box(&copy, size, rank, count, to_shape, from_shape);
    copy.from_size = from_size;
    ncref_strided_copy(&copy, copied, from);
    CHECK_INT(memcmp(copied, expected, sizeof copied), 0);
}

int main(void)
{
    static uint8_t from[MOST_BYTES];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (uint8_t)(1 + below(255));
    for (int i = 0; i < 3000; i++)
        check_random_box(from);

    char text[] = "-----------";
    ncref_repeat(text, 3, "abc", 3);
    CHECK_INT(strcmp(text, "abcabcabc--"), 0);
    return check_summary();
}
