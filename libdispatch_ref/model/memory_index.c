#include "model/memory_index.h"

#include <stdlib.h>

struct ncref_chunk_place {
    uint64_t chunk;
    uint32_t place;
};

bool ncref_memory_index_expect(struct ncref_memory_index *memory, uint64_t count)
{
    uint64_t chunk_count = memory->index.layout->chunk_count;
    const uint64_t dense_entries_per_sparse = sizeof *memory->sparse / sizeof *memory->dense;
    if (memory->dense || count < chunk_count / dense_entries_per_sparse)
        return true;
    memory->dense = calloc(chunk_count, sizeof *memory->dense);
    if (!memory->dense)
        return false;
    for (size_t i = 0; i < memory->sparse_count; i++)
        memory->dense[memory->sparse[i].chunk] = memory->sparse[i].place + 1;
    free(memory->sparse);
    memory->sparse = NULL;
    memory->sparse_count = memory->sparse_capacity = 0;
    return true;
}

bool ncref_memory_index_put(struct ncref_memory_index *memory, uint64_t chunk, uint32_t place)
{
    if (!ncref_memory_index_expect(memory, memory->sparse_count))
        return false;
    if (memory->dense) {
        memory->dense[chunk] = place + 1;
        return true;
    }
    if (!NCREF_RESERVE(memory->sparse, memory->sparse_capacity, memory->sparse_count + 1))
        return false;
    memory->sparse[memory->sparse_count++] = (struct ncref_chunk_place){chunk, place};
    return true;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct ncref_chunk_place *a = left;
    const struct ncref_chunk_place *b = right;
    return NCREF_ORDER(a->chunk, b->chunk);
}

void ncref_memory_index_seal(struct ncref_memory_index *memory)
{
    if (memory->sparse_count == 0)
        return;
    qsort(memory->sparse, memory->sparse_count, sizeof *memory->sparse, compare_chunks);
    struct ncref_chunk_place *last = memory->sparse;
    for (size_t i = 1; i < memory->sparse_count; i++) {
        if (memory->sparse[i].chunk != last->chunk)
            *++last = memory->sparse[i];
        else if (memory->sparse[i].place > last->place)
            *last = memory->sparse[i];
    }
    memory->sparse_count = (size_t)(last - memory->sparse) + 1;
}

static int locate(const struct ncref_chunk_index *index, uint64_t chunk,
                  const struct ncref_block *page, struct ncref_ref *ref, struct ncref_error *err)
{
    (void)page;
    (void)err;
    const struct ncref_memory_index *memory = (const struct ncref_memory_index *)index;
    uint32_t place = memory->dense ? memory->dense[chunk] - 1 : NCREF_NO_PLACE;
    if (memory->sparse_count > 0) {
        const struct ncref_chunk_place wanted = {.chunk = chunk};
        const struct ncref_chunk_place *found =
            bsearch(&wanted, memory->sparse, memory->sparse_count, sizeof wanted, compare_chunks);
        place = found ? found->place : NCREF_NO_PLACE;
    }
    ncref_ref_list_get(memory->list, place, ref);
    return NC_NOERR;
}

static int each_ref(const struct ncref_chunk_index *index, ncref_ref_visitor *visit, void *context,
                    struct ncref_error *err)
{
    const struct ncref_memory_index *memory = (const struct ncref_memory_index *)index;
    struct ncref_ref ref = {0};
    uint64_t count = memory->dense ? index->layout->chunk_count : memory->sparse_count;
    for (uint64_t i = 0; i < count; i++) {
        struct ncref_chunk_place at =
            memory->dense ? (struct ncref_chunk_place){i, memory->dense[i] - 1} : memory->sparse[i];
        ncref_ref_list_get(memory->list, at.place, &ref);
        if (ref.kind != NCREF_REF_ABSENT)
            NCREF_TRY(visit(context, at.chunk, &ref, err));
    }
    return NC_NOERR;
}

void ncref_memory_index_init(struct ncref_memory_index *memory, const char *name,
                             const struct ncref_layout *layout, struct ncref_ref_list *list)
{
    static const struct ncref_index_ops ops = {.locate = locate, .each_ref = each_ref};
    *memory = (struct ncref_memory_index){.index = {.ops = &ops, .name = name, .layout = layout},
                                          .list = list};
}

void ncref_memory_index_reset(struct ncref_memory_index *memory)
{
    free(memory->dense);
    free(memory->sparse);
    *memory = (struct ncref_memory_index){0};
}
