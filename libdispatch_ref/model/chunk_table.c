#include "model/chunk_table.h"

#include "base/buf.h"

#include <stdlib.h>

struct ncref_chunk_place {
    uint64_t chunk;
    uint32_t place;
};

bool ncref_chunk_table_expect(struct ncref_chunk_table *table, uint64_t count)
{
    const uint64_t dense_entries_per_sparse = sizeof *table->sparse / sizeof *table->dense;
    if (table->dense || count < table->chunk_count / dense_entries_per_sparse)
        return true;
    table->dense = calloc(table->chunk_count, sizeof *table->dense);
    if (!table->dense)
        return false;
    for (size_t i = 0; i < table->sparse_count; i++)
        table->dense[table->sparse[i].chunk] = table->sparse[i].place + 1;
    free(table->sparse);
    table->sparse = NULL;
    table->sparse_count = table->sparse_capacity = 0;
    return true;
}

bool ncref_chunk_table_put(struct ncref_chunk_table *table, uint64_t chunk, uint32_t place)
{
    if (!ncref_chunk_table_expect(table, table->sparse_count))
        return false;
    if (table->dense) {
        table->dense[chunk] = place + 1;
        return true;
    }
    if (!NCREF_RESERVE(table->sparse, table->sparse_capacity, table->sparse_count + 1))
        return false;
    table->sparse[table->sparse_count++] = (struct ncref_chunk_place){chunk, place};
    return true;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct ncref_chunk_place *a = left;
    const struct ncref_chunk_place *b = right;
    return (a->chunk > b->chunk) - (a->chunk < b->chunk);
}

void ncref_chunk_table_seal(struct ncref_chunk_table *table)
{
    if (table->sparse_count == 0)
        return;
    qsort(table->sparse, table->sparse_count, sizeof *table->sparse, compare_chunks);
    struct ncref_chunk_place *last = table->sparse;
    for (size_t i = 1; i < table->sparse_count; i++) {
        if (table->sparse[i].chunk != last->chunk)
            *++last = table->sparse[i];
        else if (table->sparse[i].place > last->place)
            *last = table->sparse[i];
    }
    table->sparse_count = (size_t)(last - table->sparse) + 1;
}

uint32_t ncref_chunk_table_get(const struct ncref_chunk_table *table, uint64_t chunk)
{
    if (table->dense)
        return table->dense[chunk] - 1;
    if (table->sparse_count == 0)
        return NCREF_NO_PLACE;
    const struct ncref_chunk_place wanted = {.chunk = chunk};
    const struct ncref_chunk_place *found =
        bsearch(&wanted, table->sparse, table->sparse_count, sizeof wanted, compare_chunks);
    return found ? found->place : NCREF_NO_PLACE;
}

uint32_t ncref_chunk_table_next(const struct ncref_chunk_table *table, uint64_t *cursor,
                                uint64_t *chunk)
{
    while (table->dense && *cursor < table->chunk_count) {
        *chunk = (*cursor)++;
        if (table->dense[*chunk] != 0)
            return table->dense[*chunk] - 1;
    }
    if (*cursor >= table->sparse_count)
        return NCREF_NO_PLACE;
    *chunk = table->sparse[*cursor].chunk;
    return table->sparse[(*cursor)++].place;
}

void ncref_chunk_table_reset(struct ncref_chunk_table *table)
{
    free(table->dense);
    free(table->sparse);
    *table = (struct ncref_chunk_table){0};
}
